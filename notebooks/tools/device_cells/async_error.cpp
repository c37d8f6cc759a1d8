// Does an asynchronous error reach the SYCL lessons' handler? With none, it ends the process.
#include <sycl/sycl.hpp>
#include <iostream>
#include "../../projects/sycl_operator/queue_for.h"

struct Planted : std::exception {};

int main(int, char** argv) {
  const c10::Device where(argv[1]);
  if (where.is_cpu() && sycl::device::get_devices(sycl::info::device_type::cpu).empty()) {
    std::cout << "not tried: SYCL finds no CPU device, which needs Intel's OpenCL runtime";
    return 0;
  }
  sycl::queue queue = queue_for(where);
  // Torch's own handler ends the process, so on an XPU the queue is a new one beside torch's.
  if (where.is_xpu()) queue = sycl::queue(queue.get_context(), queue.get_device(), rethrow);
  queue.submit([](sycl::handler& handler) { handler.host_task([] { throw Planted(); }); });
  try {
    queue.wait_and_throw();
    std::cerr << "wait_and_throw did not report an asynchronous error";
    return 1;
  } catch (const Planted&) {
  }

  int answer = 0, *on_device = sycl::malloc_device<int>(1, queue);
  queue.single_task([=] { *on_device = 42; }).wait_and_throw();
  queue.memcpy(&answer, on_device, sizeof answer).wait_and_throw();
  sycl::free(on_device, queue);
  if (answer != 42) {
    std::cerr << "after an asynchronous error, a kernel wrote " << answer << ", not 42";
    return 1;
  }
  std::cout << "an asynchronous error was caught, and then a kernel ran, on "
            << queue.get_device().get_info<sycl::info::device::name>();
}
