// What the lesson's exercises use to test an answer. The pipeline needs none of it.
#pragma once

#include <cctype>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "torch_queue.h"
// This comes after torch's header, which is quick to read only if no code is above it.
#include "../sycl_exercises/delay.h"
#include "../sycl_exercises/ledger.h"

// The lesson's `dev`, for which its package was compiled. An XPU always has its index.
inline torch::Device xpu_or_cpu() {
  std::string asked;
  for (const char* letter = std::getenv("TENSORTRAIL_DEVICE"); letter && *letter; ++letter) {
    if (!std::isspace(*letter)) asked += std::tolower(*letter);
  }
  if (asked == "xpu" || (asked.empty() && torch::xpu::is_available())) asked = "xpu:0";
  return torch::Device(asked.starts_with("xpu") ? asked : "cpu");
}

inline bool is_allocated(const void* pointer, const sycl::queue&) {
  const ledger::Block* block = ledger::block_of(pointer);
  return block && !block->times_freed;
}

inline sycl::event keep_busy(sycl::queue& queue) {
  return queue.submit([](sycl::handler& handler) {
    handler.host_task([] { delay(std::chrono::seconds(1)); });
  });
}

inline bool is_done(sycl::event work) {
  using namespace sycl::info;
  const auto status = work.get_info<event::command_execution_status>();
  work.wait();
  return status == event_command_status::complete;
}

using Adopt = torch::Tensor(sycl::queue, float*, int64_t, torch::Device);

// The CPU is from_blob's default, so this names a device that the memory is not on. An answer that
// passes it on is refused by torch, or else gets a tensor of that device over the same memory.
inline bool passes_the_device_on(Adopt adopt, sycl::queue& queue) {
  float* data = sycl::malloc_device<float>(1, queue);
  bool passed = true;
  try {
    auto tensor = adopt(queue, data, 1, torch::kMeta);
    passed = tensor.is_meta() && tensor.storage().data() == data;
  } catch (const c10::Error&) {
  }
  if (is_allocated(data, queue)) sycl::free(data, queue);
  return passed;
}

// Follows a block from `adopt` until its last view has gone.
inline auto watch(Adopt adopt, int64_t n) {
  auto queue = queue_for(xpu_or_cpu());
  float* data = sycl::malloc_device<float>(n, queue);
  auto view = adopt(queue, data, n, xpu_or_cpu()).flatten();
  auto in_use = std::tuple(view.numel(), view.data_ptr() == data, is_allocated(data, queue));
  auto work = keep_busy(queue);
  view.reset();
  std::tuple after{is_allocated(data, queue), is_done(work), passes_the_device_on(adopt, queue)};
  return std::tuple_cat(in_use, after);
}
