# The parts of a saved cell's CMakeLists.txt. standalone.py chooses among them, and fills each @NAME@.
# [start]
cmake_minimum_required(VERSION 3.18)
# [icpx]
set(CMAKE_CXX_COMPILER icpx CACHE STRING "A SYCL compiler")
# [app]
project(cell CXX)

set(CMAKE_CXX_STANDARD @STANDARD@)
add_executable(app main.cpp defaults.cpp)
target_include_directories(app PRIVATE .)
find_package(Threads REQUIRED)
target_link_libraries(app PRIVATE Threads::Threads)
# [sycl]

target_compile_options(app PRIVATE -fp-model=precise)
get_filename_component(compilers "${CMAKE_CXX_COMPILER}" DIRECTORY)
set(runtime "${compilers}/../lib")
target_link_options(app PRIVATE "LINKER:-rpath,${runtime},-rpath-link,${runtime}")
# [cpu_torch]

# Torch's own CMake file would need @TOOLKIT@. Remove these lines to use that file.
set(Torch_DIR "${CMAKE_SOURCE_DIR}/cpu_torch")
option(WITH_GPU "Link torch's GPU libraries too" @WITH_GPU@)
# [torch]

find_package(Torch REQUIRED)
string(APPEND CMAKE_CXX_FLAGS " ${TORCH_CXX_FLAGS}")
# A GPU backend is never called by name, so --as-needed would drop it.
target_link_libraries(app PRIVATE $<$<PLATFORM_ID:Linux>:-Wl,--no-as-needed> ${TORCH_LIBRARIES})
