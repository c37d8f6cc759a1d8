// Runs a TorchScript classifier, and prints the kind of each node in the graph that really ran.
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/runtime/graph_iterator.h>
#include <torch/script.h>

#include <fstream>
#include <iostream>

int main(int argc, char** argv) try {
  TORCH_CHECK(argc == 5, "usage: PROGRAM MODEL.pt DEVICE IMAGE.f32 SCORES.f32");
  auto image = torch::from_file(argv[3], false, 3 * 224 * 224, torch::kFloat32);

  // [run]
  torch::Device device(argv[2]);
  auto model = torch::jit::load(argv[1], device);
  auto input = image.view({1, 3, 224, 224}).to(device);

  torch::NoGradGuard guard;
  torch::Tensor scores;
  for (int call = 0; call < 3; ++call) scores = model.forward({input}).toTensor().cpu();

  auto graph = torch::jit::lastExecutedOptimizedGraph();
  torch::jit::DepthFirstGraphNodeIterator nodes(graph);
  while (auto* node = nodes.next()) std::cout << node->kind().toQualString() << "\n";
  // [/run]

  std::ofstream out(argv[4], std::ios::binary);
  out.write(static_cast<const char*>(scores.data_ptr()), scores.nbytes());
  TORCH_CHECK(out.flush(), "cannot write ", argv[4]);
} catch (const c10::Error& error) {
  std::cerr << error.what_without_backtrace() << "\n";
  return 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
