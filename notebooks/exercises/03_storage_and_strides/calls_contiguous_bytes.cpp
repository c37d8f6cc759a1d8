// Follows the learner's header. Its arguments are the element size, the offset, and then each
// dimension's size and stride. It reads the file "storage", and writes the file "result".
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <iterator>
#include <vector>

int main(int argc, char** argv) {
  std::cout << std::unitbuf;
  std::ifstream file("storage", std::ios::binary);
  const std::vector<unsigned char> storage(std::istreambuf_iterator<char>(file), {});
  std::vector<int64_t> sizes, strides;
  for (int i = 3; i < argc; ++i) (i % 2 ? sizes : strides).push_back(std::atoll(argv[i]));
  // An offset beyond 32 bits is into a huge storage, of which only the end exists.
  const int64_t element_size = std::atoll(argv[1]), offset = std::atoll(argv[2]);
  const auto start = uintptr_t(storage.data()) - (offset >> 32 << 32) * element_size;
  const std::vector<unsigned char> result =
      contiguous_bytes((const unsigned char*)start, element_size, sizes, strides, offset);
  std::ofstream("result", std::ios::binary).write((const char*)result.data(), result.size());
}
