#include <torch/torch.h>

#include "answer.h"
#include "operators.h"

int main(int, char** argv) {
  kit::serve(argv[1], [](const kit::Values& given) -> c10::IValue {
    const auto [integers, scales] = ::quantise(given[0].toTensor());
    return kit::tuple_of({integers, scales});
  });
}
