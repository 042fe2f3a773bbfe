pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)

lockstep_library(tensor-files FOLDERS files LINK lockstep-reports)
target_link_libraries(lockstep-tensor-files PRIVATE PkgConfig::libzip nlohmann_json::nlohmann_json)

lockstep_library(diff LINK lockstep-tensor-files lockstep-evidence)
lockstep_library(diff-command FOLDERS command LINK lockstep-diff lockstep-command lockstep-cases lockstep-verdict)

lockstep_python_tests(diff.Slow test_diff.py)
lockstep_python_tests(diff.LimitsSlow test_limits.py)

# At -O2, g++ leaves loops of unknown length scalar.
set_source_files_properties(files/element_type.cpp PROPERTIES COMPILE_OPTIONS -O3)
