#include <torch/torch.h>

#include "answer.h"
#include "on_device.h"

int main(int, char** argv) {
  trial::serve(argv[1], [](const kit::Values& given) -> c10::IValue {
    const torch::Tensor x = given[0].toTensor(), weight = given[1].toTensor();
    if (given[2].isDouble()) {
      return trial::watch({x, weight}, [&] { return ::normalise(x, weight, given[2].toDouble()); })
          .cpu();
    }
    auto linear = [&](int i) -> Linear {
      return [&, i](const torch::Tensor& rows) { return torch::linear(rows, given[i].toTensor()); };
    };
    return trial::watch({x}, [&] { return ::gated_mlp(x, linear(1), linear(2), linear(3)); }).cpu();
  });
}
