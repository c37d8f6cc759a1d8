#include <torch/torch.h>

#include "answer.h"
#include "on_device.h"

int main(int, char** argv) {
  torch::manual_seed(0);
  trial::serve(argv[1], [](const kit::Values& given) -> c10::IValue {
    const torch::Tensor scores = given[0].toTensor();
    std::vector<torch::Tensor> draws;
    for (int64_t i = 0; i < given[3].toInt(); ++i) {
      const auto id = trial::watch({scores}, [&] {
        return ::sample(scores, given[1].toDouble(), given[2].toInt());
      });
      kit::insist(id.dim() == 1 && id.numel() == 1 && id.scalar_type() == torch::kInt64,
                  "The result should be int64, with sizes [1]. It is ", id.dtype(),
                  ", with sizes ", id.sizes(), ".");
      draws.push_back(id.cpu());
    }
    return torch::cat(draws);
  });
}
