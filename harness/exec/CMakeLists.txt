# What any process needs to get onto the virtual GPU.
add_library(lockstep-launch STATIC binary.cpp environment.cpp)
target_link_libraries(lockstep-launch PUBLIC lockstep-support PRIVATE lockstep-fatbin)
if(LOCKSTEP_SANITIZE)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libasan.so OUTPUT_VARIABLE sanitizer_runtime
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  target_compile_definitions(lockstep-launch PRIVATE LOCKSTEP_SANITIZER_RUNTIME="${sanitizer_runtime}")
endif()

add_library(lockstep-exec STATIC command.cpp program.cpp seed_run.cpp suppressions.cpp)
target_link_libraries(lockstep-exec PRIVATE lockstep-launch lockstep-command lockstep-reports lockstep-vgpu-checks
                                            nlohmann_json::nlohmann_json)
