# The ITEX track. It has no torch. ITEX needs TensorFlow 2.15, which needs Python 3.11 and NumPy 1.
name: tensortrail-itex
channels:
  - conda-forge
dependencies:
  - python=3.11
  - numpy=1.26

  # C++
  - gxx=12
  - pybind11=2.13.6
  - cmake=3.31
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
      - tensorflow==2.15.1
      - intel-extension-for-tensorflow[cpu]==2.15.0.0 # the last with a CPU library
      - tree-sitter==0.25.*
      - tree-sitter-cpp==0.23.*
