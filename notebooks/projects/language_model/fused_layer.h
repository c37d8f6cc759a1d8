// Lesson 25's layer for a CPU: the same arithmetic as PlainLayer, in fewer operator calls.
#pragma once
#include "layer.h"
#include "normalise_rows.h"
#include "rotate_rows.h"

class FusedLayer {
 public:
  FusedLayer(const LayerWeights& w, const MakeLinear& linear)
      : attention_norm(w.attention_norm), mlp_norm(w.mlp_norm),
        query_key_value(linear(torch::cat({w.query, w.key, w.value}))), output(linear(w.output)),
        gate_up(linear(torch::cat({w.gate, w.up}))), down(linear(w.down)), size(w.head_size),
        heads(w.query.size(0) / size), key_heads(w.key.size(0) / size), eps(w.eps) {
    TORCH_CHECK_VALUE(w.query.is_cpu(), "the fused layer runs only on the CPU");
  }

  torch::Tensor operator()(torch::Tensor x, State& state) const {
    // [layer]
    auto qkv = query_key_value(normalise_rows(x, attention_norm, eps)).contiguous();
    rotate_rows(qkv, heads + key_heads, state.cos, state.sin);
    auto k = state.keys.append(view_of_heads(qkv, heads, key_heads));
    auto v = state.values.append(view_of_heads(qkv, heads + key_heads, key_heads));
    x.add_(output(attend(view_of_heads(qkv, 0, heads), k, v).transpose(1, 2).reshape(x.sizes())));
    auto halves = gate_up(normalise_rows(x, mlp_norm, eps)).chunk(2, 1);
    return x.add_(down(torch::silu(halves[0]).mul_(halves[1])));
    // [/layer]
  }

 private:
  // narrow, view and transpose, in one call: [1, count, n, size].
  torch::Tensor view_of_heads(const torch::Tensor& rows, int64_t first, int64_t count) const {
    return rows.as_strided({1, count, rows.size(0), size}, {rows.numel(), size, rows.size(1), 1},
                           rows.storage_offset() + first * size);
  }

  torch::Tensor attention_norm, mlp_norm;
  Linear query_key_value, output, gate_up, down;
  int64_t size, heads, key_heads;
  float eps;
};

inline Layer fused_layer(const LayerWeights& weights, const MakeLinear& linear) {
  return FusedLayer(weights, linear);
}
