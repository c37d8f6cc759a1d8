// calls_real_encoder FOLDER PACKAGE DEVICE: threads share one Encoder of the real package.
#include <torch/torch.h>

#include "answer.h"

#include <future>
#include <sstream>

#include "texts.h"

int main(int, char** argv) {
  kit::serve(argv[1], [&](const kit::Values& arguments) {
    std::ostringstream log;
    Encoder encoder(std::string(argv[2]), torch::Device(argv[3]), 4, 4, log);
    std::vector<std::future<torch::Tensor>> tasks;
    for (auto texts : watched::as_texts(arguments)) {
      tasks.push_back(std::async(std::launch::async, [&encoder, texts]() mutable {
        torch::set_num_threads(1);
        return torch::Tensor(encoder.encode(texts));
      }));
    }
    kit::Values results;
    for (auto& task : tasks) results.push_back(task.get());
    return kit::tuple_of(results);
  });
}
