# What users build against: the CMake package. It serves from the build tree as it does from an installed one.

include(CMakePackageConfigHelpers)
set(package ${PROJECT_BINARY_DIR}/lib/cmake/Lockstep)
configure_file(cmake/LockstepConfig.cmake.in ${package}/LockstepConfig.cmake @ONLY)
foreach(file LockstepCuda.cmake LockstepFunctions.cmake)
  configure_file(cmake/${file} ${package}/${file} COPYONLY)
endforeach()
write_basic_package_version_file(${package}/LockstepConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(DIRECTORY ${package} DESTINATION lib/cmake)

# So that an example's find_package(Lockstep) gives this build's own targets.
add_library(Lockstep::plugin ALIAS lockstep-plugin)
add_executable(Lockstep::lockstep ALIAS lockstep)
set(Lockstep_DIR ${package} PARENT_SCOPE)
