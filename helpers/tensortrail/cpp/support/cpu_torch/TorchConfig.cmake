# A stand-in for torch's own TorchConfig.cmake, which links only its CPU libraries.
# PyPI's torch is a CUDA build, and its own file stops unless the CUDA toolkit is installed.
# Choose this one with -DTorch_DIR, and keep torch.utils.cmake_prefix_path in CMAKE_PREFIX_PATH.
find_path(TORCH_INSTALL_PREFIX include/torch/script.h REQUIRED NO_DEFAULT_PATH
  PATHS ${CMAKE_PREFIX_PATH} PATH_SUFFIXES . ../..)
get_filename_component(TORCH_INSTALL_PREFIX "${TORCH_INSTALL_PREFIX}" ABSOLUTE)

if(NOT TARGET torch)
  add_library(torch INTERFACE IMPORTED)
  target_include_directories(torch INTERFACE
    "${TORCH_INSTALL_PREFIX}/include" "${TORCH_INSTALL_PREFIX}/include/torch/csrc/api/include")
  target_link_libraries(torch INTERFACE
    "${TORCH_INSTALL_PREFIX}/lib/libtorch_cpu.so" "${TORCH_INSTALL_PREFIX}/lib/libc10.so")
endif()
set(TORCH_LIBRARIES torch)
