#include <torch/torch.h>

#include "answer.h"
#include "on_device.h"

int main(int, char** argv) {
  trial::serve(argv[1], [](const kit::Values& given) -> c10::IValue {
    if (given[0].isInt()) {
      return trial::watch({}, [&] {
        return ::angles(given[0].toInt(), given[1].toInt(), given[2].toInt(), given[3].toDouble(),
                        trial::device);
      }).cpu();
    }
    const auto x = given[0].toTensor(), cos = given[1].toTensor(), sin = given[2].toTensor();
    return trial::watch({x, cos, sin}, [&] { return ::rotate(x, cos, sin); }).cpu();
  });
}
