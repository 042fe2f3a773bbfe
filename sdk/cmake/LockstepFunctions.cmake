# The functions that find_package(Lockstep) gives. docs/sdk.md is the manual.

include_guard(GLOBAL)
cmake_policy(VERSION 3.18...3.24)

# The architectures, with PTX for the lowest if they have none.
function(_lockstep_with_ptx result architectures)
  if(architectures STREQUAL "native")
    set(architectures "${CMAKE_CUDA_ARCHITECTURES_NATIVE}")
    list(FILTER architectures INCLUDE REGEX "^[0-9]")
  endif()
  set(with_ptx "${architectures}")
  list(FILTER with_ptx EXCLUDE REGEX "-real$")
  if(architectures STREQUAL "")
    set(architectures 75-virtual)
  elseif(with_ptx STREQUAL "")
    list(SORT architectures COMPARE NATURAL)
    list(GET architectures 0 lowest)
    string(REPLACE -real -virtual lowest ${lowest})
    list(APPEND architectures ${lowest})
  endif()
  set(${result} "${architectures}" PARENT_SCOPE)
endfunction()

# lockstep_prepare(TARGET...)
# Builds a target's CUDA code as the virtual GPU needs it: with the shared runtime, PTX and line information.
function(lockstep_prepare)
  foreach(target IN LISTS ARGN)
    get_property(architectures TARGET ${target} PROPERTY CUDA_ARCHITECTURES)
    _lockstep_with_ptx(architectures "${architectures}")
    set_target_properties(${target} PROPERTIES
      CUDA_ARCHITECTURES "${architectures}" CUDA_RUNTIME_LIBRARY Shared POSITION_INDEPENDENT_CODE ON)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:-lineinfo>)
  endforeach()
endfunction()

# lockstep_add_plugin(NAME source... [LINK library...])
# Makes the target NAME, which builds libNAME.so. With no .cu file it needs no CUDA.
function(lockstep_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  set(sources ${arg_UNPARSED_ARGUMENTS} ${arg_SOURCES})
  if(NOT sources)
    message(FATAL_ERROR "lockstep_add_plugin(${name}) needs source files.")
  endif()
  # CMake would leave such a file out without a word.
  if(sources MATCHES "\\.cu(;|$)" AND NOT CMAKE_CUDA_COMPILER_LOADED)
    message(FATAL_ERROR "lockstep_add_plugin(${name}) has .cu files, but CUDA is not enabled. "
                        "Use find_package(Lockstep REQUIRED COMPONENTS CUDA).")
  endif()

  add_library(${name} MODULE ${sources})
  target_link_libraries(${name} PRIVATE Lockstep::plugin ${arg_LINK})
  # A missing definition is then the linker's error, with its source line, and not the loader's.
  target_link_options(${name} PRIVATE LINKER:--no-undefined)
  set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)
  if(CMAKE_CXX_COMPILER_LOADED)
    target_compile_features(${name} PRIVATE cxx_std_17)
  endif()
  if(CMAKE_CUDA_COMPILER_LOADED)
    target_compile_features(${name} PRIVATE cuda_std_17)
  endif()
  lockstep_prepare(${name})
endfunction()

# lockstep_add_test(NAME PLUGIN target|file [SUITES suite...] [OPERATORS operator...] [CASES line...] [ARGS flag...])
# A CTest test of `lockstep run`. It starts in the current source folder, and writes to lockstep-out/NAME in the build's.
function(lockstep_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PLUGIN" "SUITES;OPERATORS;CASES;ARGS")
  if(NOT arg_PLUGIN OR arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "Usage: lockstep_add_test(NAME PLUGIN target [SUITES suite...] [OPERATORS operator...] "
                        "[CASES line...] [ARGS flag...])")
  endif()
  if(TARGET ${arg_PLUGIN})
    set(arg_PLUGIN $<TARGET_FILE:${arg_PLUGIN}>)
  endif()
  list(TRANSFORM arg_SUITES PREPEND --suite=)
  list(TRANSFORM arg_OPERATORS PREPEND --op=)
  add_test(NAME ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
           COMMAND Lockstep::lockstep run ${arg_CASES} --backend ${arg_PLUGIN} ${arg_SUITES} ${arg_OPERATORS} ${arg_ARGS}
                   --out ${CMAKE_CURRENT_BINARY_DIR}/lockstep-out/${name})
  set_tests_properties(${name} PROPERTIES LABELS lockstep)
endfunction()

# lockstep_use_plugin(TARGET PLUGIN...)
# Lets a GoogleTest program use <lockstep/gtest.hpp>. The macro MY_GRU_PLUGIN is then the path of the plugin my-gru.
function(lockstep_use_plugin target)
  target_include_directories(${target} PRIVATE $<TARGET_PROPERTY:Lockstep::plugin,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_features(${target} PRIVATE cxx_std_17)
  target_compile_definitions(${target} PRIVATE LOCKSTEP_PROGRAM="$<TARGET_FILE:Lockstep::lockstep>")
  foreach(plugin IN LISTS ARGN)
    string(MAKE_C_IDENTIFIER ${plugin}_PLUGIN macro)
    string(TOUPPER ${macro} macro)
    target_compile_definitions(${target} PRIVATE ${macro}="$<TARGET_FILE:${plugin}>")
    add_dependencies(${target} ${plugin})
  endforeach()
endfunction()
