#include <fstream>
#include <iterator>

#include "pipeline.h"

int main(int argc, char** argv) try {
  TORCH_CHECK(argc == 5, "usage: classify MODEL.pt DEVICE FRAME.rgb SCORES.f32");
  constexpr int64_t side = 224;
  std::ifstream file(argv[3], std::ios::binary);
  std::vector<uint8_t> frame(std::istreambuf_iterator<char>(file), {});
  TORCH_CHECK(frame.size() == side * side * 3, argv[3], " must hold 224 x 224 x 3 bytes");

  torch::Device device(argv[2]);
  auto model = torch::jit::load(argv[1], device);
  auto scores = classify(model, device, frame.data(), side, side);

  std::ofstream out(argv[4], std::ios::binary);
  out.write(reinterpret_cast<const char*>(scores.data()), scores.size() * sizeof(float));
  TORCH_CHECK(out.flush(), "cannot write ", argv[4]);
} catch (const c10::Error& error) {
  std::cerr << error.what_without_backtrace() << "\n";
  return 1;
}
