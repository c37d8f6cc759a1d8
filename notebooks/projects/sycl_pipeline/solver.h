// A stand-in for a simulation with a queue of its own, for the lesson's bug hunt.
#pragma once

#include "testing.h"

class Solver {
 public:
  explicit Solver(torch::Device device) : Solver(queue_for(device)) {}
  ~Solver() { queue.wait(); }

  // Queues the work that fills `field` with 1, 2, 3 and so on. It takes a while.
  sycl::event solve(float* field, size_t n) {
    field_ = field;
    queue.fill(field, 0.0f, n).wait();
    keep_busy(queue);
    return queue.parallel_for(n, [=](sycl::id<1> i) { field[i] = i[0] + 1; });
  }

  bool field_was_freed() const { return field_ && !is_allocated(field_, queue); }

  sycl::queue queue;

 private:
  // Another queue in torch's context, so that torch accepts its memory.
  explicit Solver(const sycl::queue& torchs)
      : queue(torchs.get_context(), torchs.get_device(), sycl::property::queue::in_order()) {}

  float* field_ = nullptr;
};

// [buggy]
inline float buggy_total(Solver& solver, int64_t n, torch::Device device) {
  float* field = sycl::malloc_device<float>(n, solver.queue);
  solver.solve(field, n);
  return torch::from_blob(field, {n}, device).sum().item<float>();
}
// [/buggy]
