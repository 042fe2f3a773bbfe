# Each subfolder is a project that a user can copy and build alone. Here they are built with the tests.
if(NOT LOCKSTEP_TESTS)
  return()
endif()

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${lists})
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
