// A language model of the Llama family, on any device.
#pragma once
#include "checkpoint.h"
#include "layer.h"

class Model : public Decoder {
 public:
  // `room` is the context in tokens. The caches are allocated for all of it at once.
  Model(const std::string& folder, torch::Device where, int64_t room,
        const MakeLinear& make_linear = float32_linear, const MakeLayer& make_layer = plain_layer) {
    Checkpoint file(folder);
    const Config& config = file.config;
    const int64_t longest = config.get("max_position_embeddings");
    TORCH_CHECK_VALUE(0 < room && room <= longest, "the context must be 1 to ", longest,
                      " tokens, not ", room);
    device = where;
    context = room;
    vocabulary = config.get("vocab_size");
    end_token = config.get("eos_token_id");
    const int64_t width = config.get("hidden_size"), wide = config.get("intermediate_size");
    const int64_t heads = config.get("num_attention_heads");
    TORCH_CHECK(heads > 0, "config.txt gives no attention heads");
    head_size_ = width / heads;
    key_heads_ = config.get("num_key_value_heads");
    eps_ = config.get<double>("rms_norm_eps");
    theta_ = config.get<double>("rope_theta");

    auto stored = [&](const std::string& name, torch::IntArrayRef sizes) {
      return file.take("model." + name + ".weight", sizes).to(device);
    };
    auto norm = [&](const std::string& name) { return stored(name, {width}).to(torch::kFloat32); };
    table_ = stored("embed_tokens", {vocabulary, width});
    to_scores_ = make_linear(table_);   // tied weights: the table is the last matrix too
    last_norm_ = norm("norm");
    for (int64_t i = 0; i < config.get("num_hidden_layers"); ++i) {
      const std::string layer = "layers." + std::to_string(i) + ".";
      const LayerWeights weights = {
          .attention_norm = norm(layer + "input_layernorm"),
          .query = stored(layer + "self_attn.q_proj", {width, width}),
          .key = stored(layer + "self_attn.k_proj", {key_heads_ * head_size_, width}),
          .value = stored(layer + "self_attn.v_proj", {key_heads_ * head_size_, width}),
          .output = stored(layer + "self_attn.o_proj", {width, width}),
          .mlp_norm = norm(layer + "post_attention_layernorm"),
          .gate = stored(layer + "mlp.gate_proj", {wide, width}),
          .up = stored(layer + "mlp.up_proj", {wide, width}),
          .down = stored(layer + "mlp.down_proj", {width, wide}),
          .head_size = head_size_,
          .eps = eps_};
      layers_.push_back(make_layer(weights, make_linear));
    }
    forget();
  }

  torch::Tensor read(const torch::Tensor& ids) override {
    c10::InferenceMode no_gradients;
    return to_scores_(run_layers(ids).slice(0, -1))[0];
  }

  // The same, but with the scores that follow each of the ids: [n, vocabulary].
  torch::Tensor read_all(const torch::Tensor& ids) {
    c10::InferenceMode no_gradients;
    return to_scores_(run_layers(ids));
  }

  // Starts a new text.
  void forget() {
    c10::InferenceMode no_gradients;
    auto cache = [&] { return Cache(key_heads_, context, head_size_, last_norm_.options()); };
    length = 0;
    states_.clear();
    while (states_.size() < layers_.size()) states_.push_back({cache(), cache(), {}, {}});
  }

 private:
  torch::Tensor run_layers(const torch::Tensor& ids) {
    TORCH_CHECK_VALUE(ids.dim() == 1 && ids.size(0) > 0, "expected a row of one or more ids");
    TORCH_CHECK_VALUE(length + ids.size(0) <= context, "the context has room for ",
                      context - length, " more tokens, not ", ids.size(0));
    c10::DeviceGuard guard(device);
    // [layers]
    const auto turns = angles(length, ids.size(0), head_size_, theta_, device);
    const auto cos = turns.cos().contiguous(), sin = turns.sin().contiguous();
    auto x = table_.index_select(0, ids).to(torch::kFloat32);
    for (size_t i = 0; i < layers_.size(); ++i) {
      states_[i].cos = cos;
      states_[i].sin = sin;
      x = layers_[i](x, states_[i]);
    }
    length += ids.size(0);
    return normalise(x, last_norm_, eps_);
    // [/layers]
  }

  int64_t key_heads_, head_size_;
  double eps_, theta_;
  torch::Tensor table_, last_norm_;
  Linear to_scores_;
  std::vector<Layer> layers_;
  std::vector<State> states_;
};
