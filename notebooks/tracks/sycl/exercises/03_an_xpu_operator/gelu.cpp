void launch_gelu(sycl::queue&, const float*, float*, size_t, double);

void call_the_answer(sycl::queue& queue, const float* in, float* out, size_t, size_t n,
                     double option) {
  launch_gelu(queue, in, out, n, option);
}
