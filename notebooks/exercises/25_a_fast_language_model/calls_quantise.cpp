#include <torch/torch.h>

#include "answer.h"
#include "operators.h"

int main(int, char** argv) {
  kit::serve(argv[1], [](const kit::Values& given) -> c10::IValue {
    const auto weight = given[0].toTensor(), before = weight.clone();
    const auto [integers, scales] = ::quantise(weight);
    kit::insist(weight.equal(before), "It changed the matrix that it was given.");
    return kit::tuple_of({integers, scales});
  });
}
