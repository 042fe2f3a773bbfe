# The reference against independent implementations. Each test_*.py here is a test, and reads the reference through
# bridge.py.

add_library(oracle-bridge MODULE bridge.cpp)
target_link_libraries(oracle-bridge PRIVATE lockstep-reference)

lockstep_glob(tests test_*.py)
foreach(file ${tests})
  cmake_path(GET file STEM name)
  string(REPLACE test_ oracles. name ${name})
  lockstep_python_tests(${name} ${file})
endforeach()
