# All that is done to one case inside a worker: the ordinary call, its variations, and their verdicts.
lockstep_library(checks LINK lockstep-calls lockstep-verdict lockstep-tensor-files)
target_include_directories(lockstep-checks SYSTEM PRIVATE ${RANDOM123_INCLUDE_DIR})
