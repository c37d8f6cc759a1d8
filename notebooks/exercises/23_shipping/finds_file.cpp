#include "answer.h"

#include <cstdio>
#include <filesystem>
#include <stdexcept>

int main(int, char** argv) {
  try {
    std::printf("returned %s", std::filesystem::path(shipped_file(argv[1])).c_str());
  } catch (const std::runtime_error& error) {
    std::printf("threw an error: %s", error.what());
  } catch (...) {
    std::printf("threw another type than std::runtime_error.");
  }
}
