#pragma once
#include <torch/torch.h>

inline std::tuple<torch::Tensor, torch::Tensor> quantise(const torch::Tensor& weight) {
  const auto largest = weight.abs().amax(1);
  const auto scales = torch::where(largest > 0, largest / 127, 1);
  return {(weight / scales.unsqueeze(1)).round().to(torch::kInt8), scales};
}
