// Completes before.h, outside the precompiled header.
#pragma clang system_header

#undef __builtin_num_fields
#undef __builtin_num_bases
#undef __builtin_field_type
#undef __builtin_base_type

namespace tensortrail_sycl {
template <class T> struct parts {
  static constexpr unsigned fields = __builtin_num_fields(T), bases = __builtin_num_bases(T);
};
template <class T, unsigned I> struct field { static decltype(__builtin_field_type(T, I)) value; };
template <class T, unsigned I> struct base { static decltype(__builtin_base_type(T, I)) value; };
}  // namespace tensortrail_sycl
