// The model as lesson 25 leaves it: fused layers, and int8 weights. For a CPU.
#pragma once
#include "fused_layer.h"
#include "int8_product.h"
#include "model.h"
#include "quantise.h"

inline Linear int8_linear(const torch::Tensor& stored) {
  const auto quantised = quantise(stored.to(torch::kFloat32));
  const torch::Tensor integers = std::get<0>(quantised).contiguous();
  const torch::Tensor scales = std::get<1>(quantised).contiguous();
  return [=](const torch::Tensor& x) { return int8_product(x, integers, scales); };
}

struct FastModel : Model {
  FastModel(const std::string& folder, torch::Device where, int64_t room)
      : Model(folder, where, room, int8_linear, fused_layer) {}
};
