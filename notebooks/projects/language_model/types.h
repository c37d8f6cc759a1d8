// What the parts of the model know of each other.
#pragma once
#include <torch/torch.h>

#include <functional>
#include <vector>

using Tokens = std::vector<int64_t>;

// A weight matrix, as a function from float32 [n, inputs] to float32 [n, outputs].
using Linear = std::function<torch::Tensor(const torch::Tensor&)>;

// [decoder]
struct Decoder {
  // Reads more ids (int64 [n], on `device`), and gives the scores for the next: [vocabulary].
  virtual torch::Tensor read(const torch::Tensor& ids) = 0;
  virtual ~Decoder() = default;

  torch::Device device = torch::kCPU;
  int64_t length = 0;    // how many tokens it has read
  int64_t context = 0;   // how many it has room for
  int64_t vocabulary = 0, end_token = 0;
};

struct Settings {
  int64_t most = 256;    // new tokens
  int64_t chunk = 256;   // tokens in one call of read
  // Like `sample`: from the scores to one id, in a tensor on the same device.
  std::function<torch::Tensor(const torch::Tensor&)> pick;
  std::function<void(int64_t)> emit = [](int64_t) {};   // shows a token to the user
};
// [/decoder]
