// calls_field FOLDER PACKAGE: the first call makes the learner's Field, and the others use it.
#include <torch/torch.h>

#include "answer.h"

#include <filesystem>

#include "kit/calls.h"
#include "kit/report.h"

int main(int, char** argv) {
  std::filesystem::current_path(argv[1]);
  std::unique_ptr<Field> field;
  kit::serve(".", [&](const kit::Values& call) -> c10::IValue {
    if (call.empty()) {
      std::filesystem::copy_file(argv[2], "package.pt2");
      field.reset(new Field(std::string("package.pt2")));  // an error then names this line
      return std::filesystem::remove("package.pt2");
    }
    kit::insist(field != nullptr, "There is no Field.");
    auto input = [&](int k) {
      return call[k + 2].toBool() ? call[k].toTensor().to(torch::kMeta) : call[k].toTensor();
    };
    torch::Tensor result = field->potential(input(0), input(1));
    kit::insist(result.defined() && result.is_cpu(), "It returned no tensor on the CPU.");
    return result;
  });
}
