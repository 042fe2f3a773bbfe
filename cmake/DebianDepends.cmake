# CPack runs this on the files of each package. The .deb depends on Debian's packages where the tarball brings copies.
# It never depends on NVIDIA's: the virtual GPU stands in for them, and a machine with a card has its own.

if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()

set(root ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
file(REMOVE_RECURSE ${root}/${CPACK_LOCKSTEP_LIB_DIR}/deps ${root}/include/dlpack)

file(GLOB_RECURSE files ${root}/bin/* ${root}/${CPACK_LOCKSTEP_LIB_DIR}/*)
set(binaries)
foreach(file IN LISTS files)
  execute_process(COMMAND readelf --dynamic ${file} OUTPUT_VARIABLE dynamic ERROR_QUIET)
  if(dynamic MATCHES "NEEDED" AND NOT dynamic MATCHES "NEEDED[^\n]*\\[libcu(da|blas|dnn)")
    list(APPEND binaries ${file})
  endif()
endforeach()

# dpkg-shlibdeps insists on a source package around it.
set(scratch ${CPACK_TOPLEVEL_DIRECTORY}/shlibdeps)
file(WRITE ${scratch}/debian/control "")
execute_process(COMMAND dpkg-shlibdeps -O --ignore-missing-info ${binaries} WORKING_DIRECTORY ${scratch}
                OUTPUT_VARIABLE depends ERROR_VARIABLE complaints OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT depends MATCHES "^shlibs:Depends=(.+)")
  message(FATAL_ERROR "The .deb needs dpkg-shlibdeps, from dpkg-dev. -G TGZ makes the tarball alone.\n${complaints}")
endif()
set(CPACK_DEBIAN_PACKAGE_DEPENDS "${CMAKE_MATCH_1}, libdlpack-dev")
