#pragma once
#include <torch/torch.h>

inline torch::Tensor sample(const torch::Tensor& scores, double temperature, int64_t k) {
  if (temperature == 0) return scores.argmax(0, /*keepdim=*/true);
  auto [best, ids] = scores.topk(std::min(k, scores.size(0)));
  return ids.gather(0, (best / temperature).softmax(0).multinomial(1));
}
