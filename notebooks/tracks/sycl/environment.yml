# The SYCL track: the core's torch, with Intel's DPC++ compiler and a SYCL device on the CPU.
# It has no clang, like an Intel cluster, so icpx builds the ordinary cells too.
name: tensortrail-sycl
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch-cpu=2.13
  - torchvision=0.28
  - numpy=2.5
  - huggingface_hub
  - safetensors

  # C++
  - dpcpp_linux-64=2025.3.2
  - intel-opencl-rt=2025.3.2 # makes the CPU a SYCL device
  - gxx=14 # the standard library
  - pybind11=3.0
  - cmake=4.4
  - ninja

  # The kernel, the helper and the tests
  - ipykernel
  - nbclient
  - matplotlib-base=3.11
  - pillow=12
  - executing
  - platformdirs
  - psutil
  - hatchling
  - editables
  - pip
  - pytest=9
  - pytest-xdist
  - nbval=0.11
  - pip:
      - tree-sitter==0.25.*
      - tree-sitter-cpp==0.23.*
