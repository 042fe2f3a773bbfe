# What any process needs to get onto the virtual GPU.
add_library(lockstep-launch STATIC binary.cpp elf_file.cpp environment.cpp)
target_link_libraries(lockstep-launch PUBLIC lockstep-support PRIVATE lockstep-fatbin)
if(LOCKSTEP_SANITIZE)
  target_compile_definitions(lockstep-launch PRIVATE LOCKSTEP_SANITIZER_RUNTIME="${LOCKSTEP_SANITIZER_RUNTIME}")
endif()

add_library(lockstep-exec STATIC command.cpp program.cpp seed_run.cpp suppressions.cpp)
target_link_libraries(lockstep-exec PRIVATE lockstep-launch lockstep-doctor lockstep-command lockstep-reports lockstep-vgpu-checks
                                            nlohmann_json::nlohmann_json)

if(LOCKSTEP_TESTS AND TARGET probes)
  set_directory_properties(PROPERTIES COMPILE_OPTIONS "")  # the samples must do without -lineinfo
  foreach(sample plain static no-ptx)
    add_executable(sample-${sample} sample.cu)
  endforeach()
  target_compile_options(sample-plain PRIVATE --no-compress)
  set_target_properties(sample-static PROPERTIES CUDA_RUNTIME_LIBRARY Static)
  set_target_properties(sample-no-ptx PROPERTIES CUDA_ARCHITECTURES 80-real)
  lockstep_python_tests(exec test_exec.py)
endif()
