cmake_minimum_required(VERSION 3.18)
project(toy CXX)

# The wheel has no CMake package, so ask Python where it is.
find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND ${Python_EXECUTABLE} -c "import importlib.util as u; print(u.find_spec('tensorflow').origin)"
  OUTPUT_VARIABLE origin OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT origin)
  message(FATAL_ERROR "${Python_EXECUTABLE} has no TensorFlow: set Python_EXECUTABLE to one that has")
endif()
get_filename_component(tensorflow "${origin}" DIRECTORY)
find_package(Threads REQUIRED)

# [library]
add_library(toy MODULE device.cpp kernels.cpp op.cpp graph.cpp profiler.cpp)
target_compile_features(toy PRIVATE cxx_std_17)
target_include_directories(toy SYSTEM PRIVATE "${tensorflow}/include")
target_link_libraries(toy PRIVATE Threads::Threads
  "${tensorflow}/libtensorflow_framework.so.2" "${tensorflow}/libtensorflow_cc.so.2")
# [/library]
target_compile_options(toy PRIVATE -Wall)
# Protobuf's inline code must agree with the wheel's, which is a release build.
target_compile_definitions(toy PRIVATE NDEBUG)
target_link_options(toy PRIVATE LINKER:--no-undefined)
