#pragma once
#include <torch/torch.h>

inline torch::Tensor attend(const torch::Tensor& q, const torch::Tensor& k,
                            const torch::Tensor& v) {
  const int64_t n = q.size(2), m = k.size(2);
  std::optional<torch::Tensor> visible;   // one query sees every key, and needs no mask
  if (n > 1) visible = torch::ones({n, m}, q.options().dtype(torch::kBool)).tril(m - n);
  return torch::scaled_dot_product_attention(q, k, v, visible, /*dropout_p=*/0,
                                             /*is_causal=*/false, /*scale=*/std::nullopt,
                                             /*enable_gqa=*/true);
}
