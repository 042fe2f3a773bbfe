lockstep_library(verdict LINK lockstep-reference)
