// A name can escape kernel_names.h: a free function's does, and so may any under a later SYCL.
// So a library also lists its kernels' real names as text, and sycl.py refuses one that is taken.
// They come from the integration header, which the compiler reads after every -include.
#pragma clang system_header

#if defined(TENSORTRAIL_BUILD) && !defined(__SYCL_DEVICE_ONLY__)

// With no kernels that header is empty, and lookup falls back on this.
namespace tensortrail_sycl::no_kernels {
constexpr const char* kernel_names[] = {""};
}
namespace sycl {
inline namespace _V1 {
namespace detail {
using namespace tensortrail_sycl::no_kernels;
}
}  // namespace _V1
}  // namespace sycl

namespace tensortrail_sycl {

using sycl::detail::kernel_names;

struct List {
  static constexpr char heading[] = "tensortrail kernel ";
  static constexpr auto size = [] {
    auto sum = sizeof heading;
    for (const char* name : kernel_names) sum += sizeof heading + __builtin_strlen(name);
    return sum;
  }();
  char text[size]{};

  constexpr List() {
    char* end = text;
    for (const char* name : kernel_names) {
      for (const char* from = heading; *from;) *end++ = *from++;
      while (*name) *end++ = *name++;
      *end++ = 0;
    }
  }
};

[[gnu::used, gnu::retain]] constexpr List list;

}  // namespace tensortrail_sycl

#endif
