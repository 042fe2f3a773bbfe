# Backends with one planted fault each: target planted-NAME is `--backend planted/NAME`. See docs/planted-faults.md.

if(NOT TARGET cuda-kernels)
  return()
endif()
find_package(Python3 3.11 COMPONENTS Interpreter)
if(NOT Python3_FOUND)
  message(WARNING "No Python 3.11: building without the planted faults.")
  return()
endif()

# Only these are built unasked: the first for users to try, the others for test_planted.py.
set(shipped zoneout-first-mask no-tail-guard)
set(tested overlapping-windows pointer-mode-assumed mask-in-fours sparse-gradient-not-cleared softmax-without-maximum
           gates-overwritten label-guard-off-by-one)

set(catalogue ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/catalogue.py)
lockstep_glob(fault_files *.toml faults)

# One object of the backend gives way to an edited copy. An edited header is found first on that copy's include path.
function(add_planted_backend name source file)
  set(target planted-${name})
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name})
  set(files ${source} ${file})
  list(REMOVE_DUPLICATES files)
  list(TRANSFORM files PREPEND ${PROJECT_SOURCE_DIR}/gpu/cuda/ OUTPUT_VARIABLE originals)
  list(TRANSFORM files PREPEND ${folder}/gpu/cuda/ OUTPUT_VARIABLE copies)
  add_custom_command(OUTPUT ${copies} COMMAND ${catalogue} plant ${name} ${folder}
                     DEPENDS catalogue.py ${fault_files} ${originals} COMMENT "Planting ${name}" VERBATIM)

  set(objects cuda-kernels)
  get_target_property(apart cuda-folders SOURCES)
  if(source IN_LIST apart)
    set(objects cuda-folders)
  endif()
  add_library(${target} MODULE ${copies})
  # As libraries the other objects are linked after the copy, so its inline functions are the ones kept.
  target_link_libraries(${target} PRIVATE "$<FILTER:$<TARGET_OBJECTS:${objects}>,EXCLUDE,/${source}[.]o$>"
                                          lockstep-plugin CUDA::cublas)
  add_dependencies(${target} ${objects})
  target_include_directories(${target} PRIVATE ${folder} ${PROJECT_SOURCE_DIR})
  # A slip often leaves a variable unused.
  target_compile_options(${target} PRIVATE -w $<TARGET_PROPERTY:${objects},COMPILE_OPTIONS>)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${LOCKSTEP_LIB_DIR}/planted)

  if(name IN_LIST shipped)
    lockstep_ship(${target} ${LOCKSTEP_LIB_DIR}/planted)
  elseif(NOT (LOCKSTEP_TESTS AND name IN_LIST tested))
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${fault_files})
execute_process(COMMAND ${catalogue} list OUTPUT_VARIABLE faults COMMAND_ERROR_IS_FATAL ANY)
foreach(fault IN LISTS faults)
  string(REPLACE : ";" fields ${fault})
  add_planted_backend(${fields})
endforeach()
add_dependencies(minimal planted-zoneout-first-mask)  # the README's first example

lockstep_python_tests(planted.catalogue test_catalogue.py)
lockstep_python_tests(planted.SlowSample test_planted.py)
if(LOCKSTEP_TESTS)
  list(JOIN tested " " sample)
  set_property(TEST planted.SlowSample APPEND PROPERTY ENVIRONMENT "LOCKSTEP_PLANTED=${sample}")
endif()
