# A wheel from a build that already exists, which compiles nothing:
#
#   pip wheel . --config-settings=cmake.source-dir=python/wheel --config-settings=cmake.define.LOCKSTEP_BUILT=$PWD/build

cmake_minimum_required(VERSION 3.24)
project(LockstepWheel LANGUAGES NONE)

file(GLOB module ${LOCKSTEP_BUILT}/lib/lockstep/python/lockstep/_core.${SKBUILD_SOABI}.so)
if(NOT module)
  message(FATAL_ERROR "LOCKSTEP_BUILT must be the whole path of a build that has the module for ${SKBUILD_SOABI}.")
endif()
install(CODE "execute_process(COMMAND [[${CMAKE_COMMAND}]] --install [[${LOCKSTEP_BUILT}]] --strip
                                      --prefix \"\${CMAKE_INSTALL_PREFIX}\" COMMAND_ERROR_IS_FATAL ANY)")
install(SCRIPT lay_out.cmake)
