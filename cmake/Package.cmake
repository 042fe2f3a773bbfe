# After building the target `product`, `cpack --config build/CPackConfig.cmake` puts a .deb and a tarball in
# build/packages.

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME lockstep)
set(CPACK_PACKAGE_FILE_NAME lockstep-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The Lockstep project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Numerical conformance harness for GPU kernels")
set(CPACK_PACKAGE_DESCRIPTION
    "Checks kernels for recurrent networks and losses against double-precision\n"
    "references. Its virtual GPU needs neither a card nor CUDA. Building a CUDA\n"
    "plugin of your own needs nvcc.")
list(JOIN CPACK_PACKAGE_DESCRIPTION "" CPACK_PACKAGE_DESCRIPTION)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake (>= 3.18), g++")
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/DebianDepends.cmake)
set(CPACK_LOCKSTEP_LIB_DIR ${LOCKSTEP_LIB_DIR})

include(CPack)
