// Follows the learner's header. It answers each case in the file "cases", in the file "answers".
#include <cstdint>
#include <fstream>
#include <iostream>
#include <optional>
#include <vector>

int main() {
  std::cout << std::unitbuf;
  std::ifstream cases("cases");
  std::ofstream answers("answers");
  auto read = [&](std::vector<int64_t>& list) {
    std::size_t length = 0;
    cases >> length;
    list.resize(length);
    for (auto& number : list) cases >> number;
    return bool(cases);
  };
  for (std::vector<int64_t> a, b, c; read(a) && read(b) && read(c);) {
    const std::optional<std::vector<int64_t>> strides = view_strides(a, b, c);
    if (strides) {
      for (auto stride : *strides) answers << stride << " ";
    }
    answers << (strides ? "" : "copy") << std::endl;
  }
}
