#include "answer.h"

// The CPU device puts barriers of its own around a call, which would hide a missing last one.
void call_the_answer(sycl::queue& queue, const float* in, float* out, size_t rows, size_t n,
                     double option) {
  queue.submit([&](sycl::handler& handler) {
    sycl::local_accessor<float> slots(n, handler);
    const bool reversed = option;
    handler.parallel_for(sycl::nd_range<1>(n, n), [=](sycl::nd_item<1> item) {
      const size_t id = item.get_local_id(0), me = reversed ? n - 1 - id : id;
      for (size_t row = 0; row < rows; ++row)
        [[clang::always_inline]]
        out[row * n + me] = group_sum(item.get_group(), me, &slots[0], in[row * n + me]);
    });
  });
}
