# The Kompute track. It has no torch. after-install.sh then builds Kompute itself.
name: tensortrail-kompute
channels:
  - conda-forge
dependencies:
  - python=3.12
  - numpy=1.26

  # Vulkan
  - libvulkan-loader=1.3.296
  - libvulkan-headers=1.3.296
  - mesa-lavapipe=26.2.3 # makes the CPU a Vulkan device
  - glslang=16.6

  # C++
  - gxx=12
  - fmt=10.2.1
  - pybind11=2.13.6
  - cmake=3.31
  - make
  - setuptools # builds kp

  # The kernel, the helper and the tests
  - ipykernel
  - nbclient
  - matplotlib-base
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
