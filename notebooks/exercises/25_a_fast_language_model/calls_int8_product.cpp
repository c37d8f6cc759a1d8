#include <torch/torch.h>

#include "answer.h"
#include "operators.h"

// The last argument is the index of a tensor to put on another device, or -1.
int main(int, char** argv) {
  kit::serve(argv[1], [](const kit::Values& given) -> c10::IValue {
    std::vector<torch::Tensor> t;
    for (int i = 0; i < 3; ++i) {
      t.push_back(i == given[3].toInt() ? given[i].toTensor().to(torch::kMeta) : given[i].toTensor());
    }
    torch::Tensor result;
    trial::watch([&] { result = ::int8_product(t[0], t[1], t[2]); });
    return kit::tuple_of({result.is_meta() ? torch::ones({}) : result, trial::largest});
  });
}
