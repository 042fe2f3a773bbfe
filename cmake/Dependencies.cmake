# Libraries that more than one part uses. ci/setup installs them.

find_package(Threads REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
# The headers alone: OpenCL's loader belongs to the machine, and is opened at run time.
find_package(OpenCLHeaders REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET GLOBAL libxxhash)

if(LOCKSTEP_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  include(GoogleTest)
  # Debian's PyTorch belongs to Debian's interpreter, which need not be the first on the PATH.
  find_program(LOCKSTEP_PYTHON python3 HINTS /usr/bin REQUIRED)
endif()
if(LOCKSTEP_BENCHMARKS)
  find_package(benchmark REQUIRED)
endif()
