// The only part of the pipeline that knows which device it is on.
#pragma once

#include <torch/torch.h>

#include <sycl/sycl.hpp>

// [queue]
#if __has_include(<c10/xpu/impl/xpu_cmake_macros.h>)  // only XPU builds of torch have this
#include <c10/xpu/XPUStream.h>
#define BUILT_WITH_XPU
#endif

// An in-order queue whose memory torch accepts as being on `device`.
inline sycl::queue queue_for(torch::Device device) {
#ifdef BUILT_WITH_XPU
  if (device.is_xpu()) return c10::xpu::getCurrentXPUStream(device.index()).queue();
#endif
  TORCH_CHECK(device.is_cpu(), "SYCL cannot share memory with ", device, " in this torch");
  return sycl::queue(sycl::cpu_selector_v, sycl::property::queue::in_order());
}

// Call this before torch reads what `queue` wrote. On an XPU, torch's kernels join that queue.
inline void before_torch_reads(sycl::queue& queue, torch::Device device) {
  if (!device.is_xpu()) queue.wait_and_throw();
}
// [/queue]
