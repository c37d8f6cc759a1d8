#include "answer.h"

#include <cstdio>

int main(int, char** argv) {
  try {
    std::printf("returned %s", std::filesystem::path(shipped_file(argv[1])).c_str());
  } catch (const std::exception& error) {
    std::printf("threw %s", error.what());
  }
}
