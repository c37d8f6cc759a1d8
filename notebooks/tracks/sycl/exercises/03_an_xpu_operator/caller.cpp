// Runs an answer on the first half of a file of floats, which gets the results in its second half.
#include <sycl/sycl.hpp>

#include <fstream>

// The file that is named after the exercise defines it, and is appended to this one.
void call_the_answer(sycl::queue& queue, const float* in, float* out, size_t rows, size_t n,
                     double option);

int main(int, char** argv) {
  const bool on_gpu = std::string(argv[1]) == "xpu";
  sycl::queue queue(on_gpu ? sycl::gpu_selector_v : sycl::cpu_selector_v,
                    sycl::property::queue::in_order());
  const size_t rows = std::stoul(argv[3]), n = std::stoul(argv[4]), half = std::stoul(argv[5]);
  const double option = std::stod(argv[6]);
  std::vector<float> host(2 * half);
  const size_t bytes = host.size() * sizeof(float);
  std::ifstream(argv[2], std::ios::binary).read(reinterpret_cast<char*>(host.data()), bytes);
  float *in = sycl::malloc_device<float>(2 * half, queue), *out = in + half;
  queue.memcpy(in, host.data(), bytes).wait();
  call_the_answer(queue, in, out, rows, n, option);
  queue.memcpy(host.data(), in, bytes).wait_and_throw();
  std::ofstream(argv[2], std::ios::binary).write(reinterpret_cast<char*>(host.data()), bytes);
  sycl::free(in, queue);
}
