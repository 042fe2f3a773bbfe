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

add_executable(onednn-faults faults.cpp)
target_link_libraries(onednn-faults PRIVATE onednn-library)

# oneDNN generates other code, with other faults, for each instruction set. The tests name theirs, so that they mean the
# same on every processor.
function(onednn_instructions test instructions)
  set_tests_properties(${test} PROPERTIES ENVIRONMENT "OMP_NUM_THREADS=1;ONEDNN_MAX_CPU_ISA=${instructions}")
endfunction()

enable_testing()
add_test(NAME onednn.faults COMMAND onednn-faults)
onednn_instructions(onednn.faults AVX2)

set(quietly --jobs 1 --shrink-time 0 --failures none)
lockstep_add_test(onednn.SlowGate PLUGIN onednn ARGS --cases 900 ${quietly})
onednn_instructions(onednn.SlowGate AVX2)
lockstep_add_test(onednn.SlowGateWithSse41 PLUGIN onednn ARGS --cases 300 --seed 2 ${quietly})
onednn_instructions(onednn.SlowGateWithSse41 SSE41)
