# Configure with -DPACKAGE=FILE.pt2, which model.py writes. To install, add -DINSTALL_RULES=FOLDER,
# the folder of a CMakeLists.txt that has the rules. Give both as whole paths.
cmake_minimum_required(VERSION 3.21)
project(sensor CXX)
set(CMAKE_CXX_STANDARD 20)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
if(NOT EXISTS "${PACKAGE}")
  message(FATAL_ERROR "Give the whole path of the compiled model, as -DPACKAGE=/.../model.pt2")
endif()
find_package(Torch REQUIRED)

# With conda, torch/lib holds only links, and CMake finds what a library needs from its real place.
file(REAL_PATH ${TORCH_INSTALL_PREFIX}/lib/libtorch_cpu.so torch_cpu_file)
cmake_path(GET torch_cpu_file PARENT_PATH TORCH_FOLDER)
include(without_gpu.cmake)

add_library(ema MODULE ema.cpp)
target_link_libraries(ema PRIVATE ${TORCH_LIBRARIES})

add_executable(alarm main.cpp)
target_link_libraries(alarm PRIVATE ${TORCH_LIBRARIES} ${CMAKE_DL_LIBS})
set_target_properties(alarm ema PROPERTIES
  BUILD_RPATH "$ORIGIN/../lib;${CMAKE_BINARY_DIR};${TORCH_FOLDER}")
set_target_properties(alarm PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)
configure_file(${PACKAGE} share/model.pt2 COPYONLY)

if(INSTALL_RULES)
  add_subdirectory(${INSTALL_RULES} rules)
endif()
