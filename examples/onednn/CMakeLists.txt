# A host plugin over oneDNN 2. It builds alone, given -DCMAKE_PREFIX_PATH=PREFIX of an installed Lockstep.
cmake_minimum_required(VERSION 3.18)
project(LockstepOneDnn CXX)

find_package(Lockstep REQUIRED)

# Debian's own package file for oneDNN would demand OpenCL's headers.
find_path(ONEDNN_INCLUDE_DIR oneapi/dnnl/dnnl.hpp)
find_library(ONEDNN_LIBRARY libdnnl.so.2)
if(NOT ONEDNN_INCLUDE_DIR OR NOT ONEDNN_LIBRARY)
  set(severity FATAL_ERROR)
  if(NOT CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
    set(severity WARNING)
  endif()
  message(${severity} "The oneDNN example needs oneDNN 2: install Debian 12's libdnnl-dev.")
  return()
endif()
add_library(onednn-library INTERFACE)
target_include_directories(onednn-library SYSTEM INTERFACE ${ONEDNN_INCLUDE_DIR})
target_link_libraries(onednn-library INTERFACE ${ONEDNN_LIBRARY})

lockstep_add_plugin(onednn stack.cpp rnn.cpp lstm.cpp gru.cpp LINK onednn-library)

add_executable(onednn-missing-state missing_state.cpp)
target_link_libraries(onednn-missing-state PRIVATE onednn-library)

enable_testing()
add_test(NAME onednn.missing-state COMMAND onednn-missing-state)

# oneDNN generates other code for each instruction set. It takes the best that the processor has, up to the one named.
function(onednn_test name instructions cases)
  lockstep_add_test(${name} PLUGIN onednn ARGS --cases ${cases} --jobs 1 --shrink-time 0 --failures none)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "OMP_NUM_THREADS=1;ONEDNN_MAX_CPU_ISA=${instructions}")
endfunction()
onednn_test(onednn.SlowGate ALL 600)
onednn_test(onednn.SlowGateWithSse41 SSE41 150)
