# The IPEX track. Intel Extension for PyTorch's last release on PyPI needs torch 2.8 exactly.
# That is the oldest torch that we support, so the helper's own tests run here too.
name: tensortrail-ipex
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pytorch-cpu=2.8.0
  - torchvision=0.23.0
  - numpy=2.3
  - huggingface_hub
  - safetensors

  # C++
  - clangxx=21
  - compiler-rt=21
  - lld=21
  - gxx=14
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
      - intel-extension-for-pytorch==2.8.0
      - tree-sitter==0.25.*
      - tree-sitter-cpp==0.23.*
