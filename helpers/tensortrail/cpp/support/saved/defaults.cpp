// The variables that the notebook gave this program, unless you set them yourself.
#include <cstdlib>
#include <string>

__attribute__((constructor(101))) static void set_defaults() {
  setenv("TENSORTRAIL_DEVICE", "cpu", 0);
  const std::string file = __FILE__, tensors = file.substr(0, file.rfind('/') + 1) + "tensors";
  setenv("TENSORTRAIL_TRANSFER", tensors.c_str(), 0);  // for --in and --out
}
