void launch_row_max(sycl::queue&, const float*, float*, size_t, size_t);

void call_the_answer(sycl::queue& queue, const float* in, float* out, size_t rows, size_t n,
                     double) {
  launch_row_max(queue, in, out, rows, n);
}
