// icpx 2025.3 crashes on reading these four builtins back from a precompiled header. So the
// header gets templates in their place, and after.h defines those with the real builtins.
namespace tensortrail_sycl {
template <class T> struct parts;
template <class T, unsigned I> struct field;
template <class T, unsigned I> struct base;
}  // namespace tensortrail_sycl

#define __builtin_num_fields(T) ::tensortrail_sycl::parts<T>::fields
#define __builtin_num_bases(T) ::tensortrail_sycl::parts<T>::bases
#define __builtin_field_type(T, I) ::tensortrail_sycl::field<T, I>::value
#define __builtin_base_type(T, I) ::tensortrail_sycl::base<T, I>::value
