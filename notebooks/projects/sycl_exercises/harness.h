// Runs an answer from the SYCL basics lesson on device memory, with an input that arrives late.
// A CPU forgives a missing dependency whenever the work is quick. The delay takes that luck away.
#pragma once

#include <torch/extension.h>

#include <chrono>
#include <sycl/sycl.hpp>

#include "delay.h"

class Harness {
 public:
  static constexpr size_t kMargin = 64;  // floats after the output, which must stay as they are
  static constexpr float kUnwritten = -999;

  // Puts `x` on the device, and makes room for `count` results.
  Harness(const torch::Tensor& x, size_t count, bool in_order)
      : queue(in_order ? sycl::queue(sycl::property::queue::in_order()) : sycl::queue()),
        count_(count),
        x_(x.contiguous()) {
    in = sycl::malloc_device<float>(x.numel() + kMargin, queue);
    out = sycl::malloc_device<float>(count + kMargin, queue);
    queue.fill(in, 0.0f, x.numel() + kMargin).wait();
    queue.fill(out, kUnwritten, count + kMargin).wait();
    auto pause = queue.submit([](sycl::handler& handler) {
      handler.host_task([] { delay(std::chrono::milliseconds(400)); });
    });
    ready = queue.memcpy(in, x_.data_ptr(), x_.nbytes(), pause);
  }

  ~Harness() {
    queue.wait();
    sycl::free(in, queue);
    sycl::free(out, queue);
  }

  torch::Tensor result() {
    auto all = torch::empty(count_ + kMargin);
    queue.memcpy(all.data_ptr(), out, all.nbytes()).wait();
    TORCH_CHECK(all.slice(0, count_).eq(kUnwritten).all().item<bool>(),
                "the kernel wrote past the end of its output");
    return all.slice(0, 0, count_);
  }

  sycl::queue queue;
  sycl::event ready;  // completes when `in` holds its data
  float* in;
  float* out;

 private:
  size_t count_;
  torch::Tensor x_;
};
