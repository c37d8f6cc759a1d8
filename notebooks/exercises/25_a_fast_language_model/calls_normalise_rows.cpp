#include <torch/torch.h>

#include "answer.h"
#include "operators.h"

int main(int, char** argv) {
  kit::serve(argv[1], [](const kit::Values& given) -> c10::IValue {
    const auto x = given[0].toTensor(), weight = given[1].toTensor(), before = x.clone();
    torch::Tensor result;
    trial::watch([&] { result = ::normalise_rows(x, weight, given[2].toDouble()); });
    trial::insist_on_loops();
    kit::insist(x.equal(before), "It changed x, which the layer still needs.");
    return result;
  });
}
