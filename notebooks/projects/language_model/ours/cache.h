#pragma once
#include <torch/torch.h>

class Cache {
 public:
  Cache(int64_t heads, int64_t capacity, int64_t size, torch::TensorOptions options)
      : room_(torch::empty({1, heads, capacity, size}, options)) {}

  torch::Tensor append(const torch::Tensor& fresh) {
    const int64_t n = fresh.size(2);
    TORCH_CHECK_VALUE(length_ + n <= room_.size(2), "the cache is full");
    room_.narrow(2, length_, n).copy_(fresh);
    length_ += n;
    return room_.narrow(2, 0, length_);
  }

 private:
  torch::Tensor room_;
  int64_t length_ = 0;
};
