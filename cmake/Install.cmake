# What `cmake --install` adds to the shipped targets, so that the tree runs wherever it is copied.

# The libraries that a bare machine lacks. The C and C++ runtimes and CUDA belong to the machine.
install(RUNTIME_DEPENDENCY_SET shipped DESTINATION ${LOCKSTEP_LIB_DIR}/deps
        PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|asan|ubsan)\\.so" "^libcu")
install(SCRIPT ${CMAKE_CURRENT_LIST_DIR}/Licenses.cmake)
install(DIRECTORY docs/ DESTINATION share/doc/lockstep)
install(DIRECTORY examples DESTINATION share/doc/lockstep
        REGEX "examples/CMakeLists.txt$|/(test_[^/]*|build|lockstep-out|__pycache__)$" EXCLUDE)
install(PROGRAMS ci/gpu-check DESTINATION ${LOCKSTEP_DATA_DIR})
