# What `tensortrail compiler` fetches. The standard library stays the system's.
channels:
  - conda-forge
dependencies:
  - clang-21
  - compiler-rt21 # AddressSanitizer
  - lld=21
