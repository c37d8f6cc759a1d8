// Prints an alarm level from 0 to 1 for each reading on the command line.
#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>

#include <dlfcn.h>

#include <cstdio>
#include <filesystem>
#include <sstream>
#include <vector>

float number(const char* text) {
  std::istringstream stream(text);
  float value = 0;
  TORCH_CHECK(stream >> value && stream.eof(), "'", text, "' is not a number");
  return value;
}

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fputs("usage: alarm READING...\n", stderr);
    return 2;
  }
  try {
    std::vector<float> readings;
    for (int i = 1; i < argc; ++i) readings.push_back(number(argv[i]));

    auto folder = std::filesystem::canonical("/proc/self/exe").parent_path().parent_path();
    auto package = folder / "share/model.pt2";
    TORCH_CHECK(std::filesystem::exists(package), "there is no ", package.string());

    // [load]
    TORCH_CHECK(dlopen("libema.so", RTLD_NOW), dlerror());   // registers sensor::ema
    torch::inductor::AOTIModelPackageLoader loader(package.string());
    auto levels = loader.run({at::from_blob(readings.data(), {argc - 1}, at::kFloat)})[0];
    // [/load]
    for (int i = 0; i < argc - 1; ++i) std::printf("%.3f\n", levels[i].item<float>());
  } catch (const c10::Error& error) {
    std::fprintf(stderr, "alarm: %s\n", error.what_without_backtrace());
    return 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "alarm: %s\n", error.what());
    return 1;
  }
}
