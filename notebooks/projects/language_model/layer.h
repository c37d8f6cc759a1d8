// One layer of the model, put together from the parts of lesson 24.
#pragma once
#include "attention.h"
#include "cache.h"
#include "mlp.h"
#include "rotary.h"
#include "types.h"

// The matrices are as the file stores them, and the norms' weights are float32.
struct LayerWeights {
  torch::Tensor attention_norm, query, key, value, output, mlp_norm, gate, up, down;
  int64_t head_size;
  double eps;
};

// What a layer needs to know of the text so far.
struct State {
  Cache keys, values;
  torch::Tensor cos, sin;   // for the tokens that are being read
};

using Layer = std::function<torch::Tensor(torch::Tensor, State&)>;

// These choose how a matrix is stored and multiplied, and how a layer is computed.
using MakeLinear = std::function<Linear(const torch::Tensor&)>;
using MakeLayer = std::function<Layer(const LayerWeights&, const MakeLinear&)>;

inline Linear float32_linear(const torch::Tensor& stored) {
  // The same matrix, stored by columns. MKL's product with one token is faster that way on AMD.
  const auto weight = stored.t().contiguous().to(torch::kFloat32).t();
  return [weight](const torch::Tensor& x) { return torch::linear(x, weight); };
}

class PlainLayer {
 public:
  PlainLayer(const LayerWeights& w, const MakeLinear& linear)
      : attention_norm(w.attention_norm), mlp_norm(w.mlp_norm), query(linear(w.query)),
        key(linear(w.key)), value(linear(w.value)), output(linear(w.output)), gate(linear(w.gate)),
        up(linear(w.up)), down(linear(w.down)), head_size(w.head_size), eps(w.eps) {}

  torch::Tensor operator()(torch::Tensor x, State& state) const {
    // [layer]
    auto h = normalise(x, attention_norm, eps);
    auto q = rotate(split_heads(query(h)), state.cos, state.sin);
    auto k = state.keys.append(rotate(split_heads(key(h)), state.cos, state.sin));
    auto v = state.values.append(split_heads(value(h)));
    x = x + output(join_heads(attend(q, k, v)));
    return x + gated_mlp(normalise(x, mlp_norm, eps), gate, up, down);
    // [/layer]
  }

 private:
  torch::Tensor split_heads(const torch::Tensor& rows) const {
    return rows.view({1, rows.size(0), -1, head_size}).transpose(1, 2);
  }

  static torch::Tensor join_heads(const torch::Tensor& x) {
    return x.transpose(1, 2).reshape({x.size(2), -1});
  }

  torch::Tensor attention_norm, mlp_norm;
  Linear query, key, value, output, gate, up, down;
  int64_t head_size;
  double eps;
};

inline Layer plain_layer(const LayerWeights& weights, const MakeLinear& linear) {
  return PlainLayer(weights, linear);
}
