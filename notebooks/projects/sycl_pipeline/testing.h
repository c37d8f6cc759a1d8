// What the lesson's exercises use to test an answer. The pipeline needs none of it.
#pragma once

#include <chrono>
#include <thread>

#include "torch_queue.h"

inline torch::Device xpu_or_cpu() {
  return torch::xpu::is_available() ? torch::Device(torch::kXPU, 0) : torch::Device(torch::kCPU);
}

inline bool is_allocated(const void* pointer, const sycl::queue& queue) {
  return sycl::get_pointer_type(pointer, queue.get_context()) != sycl::usm::alloc::unknown;
}

inline sycl::event keep_busy(sycl::queue& queue) {
  return queue.submit([](sycl::handler& handler) {
    handler.host_task([] { std::this_thread::sleep_for(std::chrono::seconds(1)); });
  });
}

inline bool is_done(sycl::event work) {
  using namespace sycl::info;
  const bool done = work.get_info<event::command_execution_status>() == event_command_status::complete;
  work.wait();
  return done;
}
