# The probes are tests. They install with `--component probes`, so that a machine with a card can run them too.
if(NOT LOCKSTEP_TESTS)
  return()
endif()

add_custom_target(probes)

# probe_program(NAME ARCHITECTURE SUBJECT... [FLAGS flag...])
function(probe_program name architecture)
  cmake_parse_arguments(arg "" "" "FLAGS" ${ARGN})
  list(TRANSFORM arg_UNPARSED_ARGUMENTS APPEND .cu)
  add_executable(probes-${name} main.cu ${arg_UNPARSED_ARGUMENTS})
  target_include_directories(probes-${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(probes-${name} PRIVATE ${arg_FLAGS})
  target_link_libraries(probes-${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(probes-${name} PROPERTIES CUDA_ARCHITECTURES ${architecture} OUTPUT_NAME ${name} UNITY_BUILD OFF)
  # They list themselves with no virtual GPU, and the loader may not know where the toolkit is.
  target_link_options(probes-${name} PRIVATE $<HOST_LINK:LINKER:-rpath=${CUDAToolkit_LIBRARY_DIR}>)
  if(NOT name STREQUAL optimised)
    set_target_properties(probes-${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
  lockstep_place(probes-${name} ${LOCKSTEP_LIB_DIR}/probes COMPONENT probes EXCLUDE_FROM_ALL)
  add_dependencies(probes probes-${name})
endfunction()

set(device_subjects bounds definedness races memory_model barriers calls)
probe_program(optimised 80-virtual ${device_subjects} streams stream_flags runtime driver cards blas blas_lt host managed)
target_link_libraries(probes-optimised PRIVATE CUDA::cublas CUDA::cublasLt)
set_source_files_properties(blas_lt.cu host.cu managed.cu PROPERTIES COMPILE_OPTIONS -g)  # for the host's lines
probe_program(debug 75-virtual ${device_subjects})
set_target_properties(probes-debug PROPERTIES COMPILE_OPTIONS -G)  # in place of -lineinfo
probe_program(linked 90 ${device_subjects} callee FLAGS --use_fast_math)
set_target_properties(probes-linked PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
probe_program(per-thread 86-virtual streams driver FLAGS --default-stream=per-thread)
probe_program(hopper OFF hopper overlap overlap_flags overlap_graphs overlap_waits
              FLAGS -gencode=arch=compute_90a,code=compute_90a)
target_link_libraries(probes-hopper PRIVATE CUDA::cublas)

lockstep_python_tests(probes test_probes.py)
