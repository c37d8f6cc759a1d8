#include <torch/torch.h>

#include "answer.h"
#include "operators.h"

// The first tensor has one more row than the answer is given, to show a write past the end.
int main(int, char** argv) {
  kit::serve(argv[1], [](const kit::Values& given) -> c10::IValue {
    const auto all = given[0].toTensor().clone(), rows = all.slice(0, 0, -1);
    trial::watch([&] {
      ::rotate_rows(rows, given[1].toInt(), given[2].toTensor(), given[3].toTensor());
    });
    trial::insist_on_loops();
    return all;
  });
}
