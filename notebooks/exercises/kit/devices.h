// Brings the practice device into a test program. See devices.py.
#pragma once

#include <torch/torch.h>

#include <dlfcn.h>

#include <cstdlib>

namespace kit {

// The device of that name. For sim, the program needs the variables of `devices.variables`.
inline torch::Device open_device(const std::string& name) {
  if (name.starts_with("sim")) {
    TORCH_CHECK(dlopen(std::getenv("PRACTICE_DEVICE"), RTLD_NOW | RTLD_GLOBAL), dlerror());
  }
  return torch::Device(name);
}

}  // namespace kit
