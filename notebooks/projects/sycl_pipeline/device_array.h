#pragma once

#include <memory>
#include <new>
#include <sycl/sycl.hpp>

// [array]
// Device memory that is freed at the end of its scope, on an exception too.
template <class T>
auto device_array(size_t count, sycl::queue queue) {
  auto release = [queue](T* pointer) mutable {
    queue.wait();  // sycl::free does not wait for work that still uses the memory
    sycl::free(pointer, queue);
  };
  T* pointer = sycl::malloc_device<T>(count, queue);
  if (!pointer) throw std::bad_alloc();
  return std::unique_ptr<T[], decltype(release)>(pointer, release);
}
// [/array]
