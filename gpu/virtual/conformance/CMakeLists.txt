# One program that checks instructions' results, on a card or on the virtual GPU. It installs with the probes.
if(NOT LOCKSTEP_TESTS)
  return()
endif()

# Each part is built for the oldest card that has its instructions. An older one prints them as not run.
function(conformance_part architecture)
  add_library(conformance-${architecture} OBJECT ${ARGN})
  target_include_directories(conformance-${architecture} PRIVATE ${PROJECT_SOURCE_DIR})
  set_target_properties(conformance-${architecture} PROPERTIES CUDA_ARCHITECTURES ${architecture}-virtual)
  target_link_libraries(conformance PRIVATE conformance-${architecture})
endfunction()

add_executable(conformance runner.cu)
target_include_directories(conformance PRIVATE ${PROJECT_SOURCE_DIR})
conformance_part(75 integers.cu reals.cu)
conformance_part(80 matrices.cu)
conformance_part(90 hopper.cu)
set_target_properties(conformance PROPERTIES OUTPUT_NAME instructions)
lockstep_place(conformance ${LOCKSTEP_LIB_DIR}/conformance COMPONENT probes EXCLUDE_FROM_ALL)
add_dependencies(probes conformance)

lockstep_python_tests(conformance test_conformance.py)
