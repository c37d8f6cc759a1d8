#pragma once
#include "types.h"

inline torch::Tensor normalise(const torch::Tensor& x, const torch::Tensor& weight, double eps) {
  return x * (x.square().mean(-1, /*keepdim=*/true) + eps).rsqrt() * weight;
}

inline torch::Tensor gated_mlp(const torch::Tensor& x, const Linear& gate, const Linear& up,
                               const Linear& down) {
  return down(torch::silu(gate(x)) * up(x));
}
