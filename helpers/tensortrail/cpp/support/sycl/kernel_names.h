// SYCL's runtime finds a kernel by name, across the process, and an edit does not change the name.
// So in a shared library, each name is wrapped in a template that holds TENSORTRAIL_BUILD, a number
// of this build's own. This comes before each source file, so it includes nothing.
#pragma clang system_header

#if __cpp_concepts

namespace sycl::inline _V1::detail {
class auto_name;
template <class Name, class Kernel> struct get_kernel_name_t;  // every launch takes its name here
template <class Name> struct KernelInfo;  // get_kernel_id and its kin look a name up here
}  // namespace sycl::detail

namespace tensortrail_sycl {

using number = unsigned long long;
template <number Build, class Name> class named;
template <number Build, number Kernel> class unnamed;

// A lambda cannot be part of a name. So it is given by a hash (FNV-1a) of the text that both
// passes of the compiler have for its type.
constexpr number hash(const char* text) {
  number sum = 0xcbf29ce484222325;
  while (*text) sum = (sum ^ *text++) * 0x100000001b3;
  return sum >> 1;  // the compiler writes it out again, as a signed literal
}

template <class Name> using by_name = named<TENSORTRAIL_BUILD, Name>;
template <class Kernel> struct by_type {
  using name = unnamed<TENSORTRAIL_BUILD, hash(__builtin_sycl_unique_stable_name(Kernel))>;
};

template <class Name> constexpr bool is_wrapped = false;
template <number Build, class Name> constexpr bool is_wrapped<named<Build, Name>> = true;
template <number Build, number Kernel> constexpr bool is_wrapped<unnamed<Build, Kernel>> = true;

// A type may have been a launch's name, or its functor.
template <class Name, bool = *sycl::detail::KernelInfo<by_name<Name>>::getName() != 0>
struct as_launched : by_type<Name> {};
template <class Name> struct as_launched<Name, true> { using name = by_name<Name>; };

}  // namespace tensortrail_sycl

// A constraint, even one that always holds, puts a specialisation ahead of SYCL's own.
namespace sycl::inline _V1::detail {

template <class Name, class Kernel>
  requires(!__is_same(Name, auto_name) && !__is_same(Name, Kernel))
struct get_kernel_name_t<Name, Kernel> {
  using name = tensortrail_sycl::by_name<Name>;
};
template <class Kernel>
  requires true
struct get_kernel_name_t<auto_name, Kernel> : tensortrail_sycl::by_type<Kernel> {};
template <class Kernel>
struct get_kernel_name_t<Kernel, Kernel> : tensortrail_sycl::by_type<Kernel> {};

template <class Name>
  requires(!tensortrail_sycl::is_wrapped<Name>)
struct KernelInfo<Name> : KernelInfo<typename tensortrail_sycl::as_launched<Name>::name> {};

}  // namespace sycl::detail

#else

// Before C++20 no name is wrapped. The file's own stands for them, as in kernel_list.h.
namespace tensortrail_sycl {
[[gnu::used, gnu::retain]] constexpr char file[] = "tensortrail kernel " __BASE_FILE__;
}

#endif
