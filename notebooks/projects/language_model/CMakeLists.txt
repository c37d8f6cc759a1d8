cmake_minimum_required(VERSION 3.21)
project(language_model CXX)

set(CMAKE_CXX_STANDARD 20)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(MINE "" CACHE STRING "Folders with your own headers, which are used before those in ours/")
set(PROCESSOR native CACHE STRING "The -march of fast_chat. x86-64 runs on any PC, but slowly")

find_package(Torch REQUIRED)
string(APPEND CMAKE_CXX_FLAGS " ${TORCH_CXX_FLAGS}")
include_directories(${MINE} . ours ../tensor_files)
file(GLOB parts RELATIVE ${PROJECT_SOURCE_DIR}/ours ours/*.h)
foreach(part ${parts})
  find_file(found_${part} ${part} PATHS ${MINE} ${PROJECT_SOURCE_DIR} NO_DEFAULT_PATH NO_CACHE)
  if(NOT found_${part})
    message(STATUS "You have no ${part}, so ours is used")
  endif()
endforeach()
# A GPU backend is never called by name, so --as-needed would drop it.
link_libraries($<$<PLATFORM_ID:Linux>:-Wl,--no-as-needed> ${TORCH_LIBRARIES})

add_executable(chat main.cpp)

# Lesson 25's version. It is built only if you ask: cmake --build build --target fast_chat
add_executable(fast_chat EXCLUDE_FROM_ALL main.cpp)
target_compile_definitions(fast_chat PRIVATE FAST_CHAT)
target_compile_options(fast_chat PRIVATE -fopenmp -march=${PROCESSOR})
target_link_options(fast_chat PRIVATE -fopenmp)
