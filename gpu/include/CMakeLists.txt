# The plugin interface: all that a backend sees of Lockstep.

find_file(LOCKSTEP_DLPACK_HEADER dlpack/dlpack.h REQUIRED)

# DLPack's header goes beside ours, so that a plugin needs one include path and no further package.
configure_file(${LOCKSTEP_DLPACK_HEADER} ${PROJECT_BINARY_DIR}/include/dlpack/dlpack.h COPYONLY)
foreach(header formula.h formula.hpp opencl.hpp opencl_loader.hpp plugin.h plugin.hpp)
  configure_file(lockstep/${header} ${PROJECT_BINARY_DIR}/include/lockstep/${header} COPYONLY)
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/include/ DESTINATION include)

add_library(lockstep-plugin INTERFACE)
target_include_directories(lockstep-plugin INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(lockstep-plugin SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/include)
