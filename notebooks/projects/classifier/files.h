// Reads the two kinds of file that the classifier needs besides its package.
#pragma once
#include <torch/torch.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <fstream>
#include <iomanip>
#include <iterator>
#include <string>
#include <vector>

// The names of the classes, one on each line.
inline std::vector<std::string> read_names(const std::string& path) {
  std::ifstream file(path);
  TORCH_CHECK(file, "cannot open ", path);
  std::vector<std::string> names;
  for (std::string line; std::getline(file, line);) {
    // Windows may start the file with a byte order mark, and ends a line with \r too.
    if (names.empty() && line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    line.erase(line.find_last_not_of(" \t\r") + 1);
    if (!line.empty()) names.push_back(line);
  }
  TORCH_CHECK(names.size() == 1000, path, " should have 1000 names, not ", names.size());
  return names;
}

// A comment in a PPM header runs from # to the end of its line, and may touch a number.
inline bool skip_comment(std::istream& file) {
  if (file.peek() != '#') return false;
  while (file && file.peek() != '\n' && file.peek() != '\r') file.get();
  return true;
}

// A binary PPM image, as height x width x 3 bytes. Pillow writes one with save("name.ppm").
inline torch::Tensor read_ppm(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  TORCH_CHECK(file, "cannot open ", path);
  std::string kind;
  int64_t width = 0, height = 0, white = 0;
  file >> std::setw(2) >> kind;
  for (int64_t* number : {&width, &height, &white}) {
    while (skip_comment(file >> std::ws)) {}
    file >> *number;
  }
  TORCH_CHECK(file && kind == "P6" && white == 255, path, " is not a binary 8-bit PPM image");
  TORCH_CHECK(std::min(width, height) > 0 && std::max(width, height) <= 20000,
              path, " should be from 1 to 20000 pixels each way");

  // One white space ends the header. After a comment or a \r, some writers add a second one, and
  // only the file's length tells that from a pixel.
  const bool may_have_two = skip_comment(file) || file.peek() == '\r';
  TORCH_CHECK(std::isspace(file.get()), path, " has no white space before its pixels");
  std::string rest(std::istreambuf_iterator<char>(file), {});
  const size_t size = height * width * 3;
  if (may_have_two && rest.size() > size && std::isspace(uint8_t(rest[0]))) rest.erase(0, 1);
  TORCH_CHECK(rest.size() >= size, path, " ends before its last pixel");
  const size_t extra = rest.find_first_not_of("\r\n", size);
  TORCH_CHECK(extra == rest.npos || rest.substr(extra, 2) == "P6",  // or a second image follows
              path, " has more bytes than ", width, " x ", height, " pixels take");
  return torch::from_blob(rest.data(), {height, width, 3}, torch::kUInt8).clone();
}

// A PPM image as 224 x 224 x 3 bytes. Every size is resized and cut, as the weights expect.
inline torch::Tensor read_frame(const std::string& path) {
  auto image = read_ppm(path);
  int64_t height = image.size(0), width = image.size(1), shorter = std::min(height, width);
  TORCH_CHECK(std::max(height, width) <= 100 * shorter, path, " is too narrow");

  namespace F = torch::nn::functional;
  std::vector<int64_t> sizes = {235 * height / shorter, 235 * width / shorter};
  auto bicubic = F::InterpolateFuncOptions().mode(torch::kBicubic).align_corners(false);
  auto batch = image.unsqueeze(0).permute({0, 3, 1, 2});
  auto resized = F::interpolate(batch, bicubic.antialias(true).size(sizes))[0].permute({1, 2, 0});
  auto start = [](int64_t size) { return std::lrint((size - 224) / 2.0); };
  return resized.narrow(0, start(sizes[0]), 224).narrow(1, start(sizes[1]), 224).contiguous();
}
