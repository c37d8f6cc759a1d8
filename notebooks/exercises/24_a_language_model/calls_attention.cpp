#include <torch/torch.h>

#include "answer.h"
#include "on_device.h"

int main(int, char** argv) {
  trial::serve(argv[1], [](const kit::Values& given) -> c10::IValue {
    const auto q = given[0].toTensor(), k = given[1].toTensor(), v = given[2].toTensor();
    return trial::watch({q, k, v}, [&] { return ::attend(q, k, v); }).cpu();
  });
}
