# Operators that a plugin or a Python module defines.
lockstep_library(defined LINK lockstep-reference TEST_LINK lockstep-cases)
