#include <torch/torch.h>

#include "answer.h"
#include "operators.h"

#include <ctime>

static double seconds(clockid_t clock) {
  timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

// Gives every call's result, and this thread's share of the processor time.
int main(int, char** argv) {
  torch::set_num_threads(4);
  kit::serve(argv[1], [](const kit::Values& given) -> c10::IValue {
    c10::InferenceMode as_in_the_model;
    const double all = seconds(CLOCK_PROCESS_CPUTIME_ID), own = seconds(CLOCK_THREAD_CPUTIME_ID);
    std::vector<torch::Tensor> results;
    for (int i = 0; i < 200; ++i) {
      results.push_back(::int8_product(given[0].toTensor(), given[1].toTensor(), given[2].toTensor()));
    }
    const double share =
        (seconds(CLOCK_THREAD_CPUTIME_ID) - own) / (seconds(CLOCK_PROCESS_CPUTIME_ID) - all);
    return kit::tuple_of({torch::stack(results), share});
  });
}
