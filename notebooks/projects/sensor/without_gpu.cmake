# libtorch.so has no code: it only lists torch's other libraries. In a GPU build of torch those
# come to gigabytes, which a model on the CPU never calls. A compiled package asks for libtorch.so
# by name, so we link an empty library of that name in its place.
file(GLOB for_a_gpu ${TORCH_FOLDER}/libtorch_cuda.so ${TORCH_FOLDER}/libtorch_hip.so
  ${TORCH_FOLDER}/libtorch_xpu.so)
if(for_a_gpu)
  file(CONFIGURE OUTPUT empty.cpp CONTENT "")
  add_library(empty_torch SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
  set_target_properties(empty_torch PROPERTIES OUTPUT_NAME torch)
  target_include_directories(empty_torch SYSTEM INTERFACE
    $<TARGET_PROPERTY:torch,INTERFACE_INCLUDE_DIRECTORIES>)
  install(TARGETS empty_torch DESTINATION lib)  # a dependency set skips the targets of the project
  set(TORCH_LIBRARIES -Wl,--push-state,--no-as-needed empty_torch -Wl,--pop-state
    ${TORCH_FOLDER}/libtorch_cpu.so ${TORCH_FOLDER}/libc10.so)
endif()
