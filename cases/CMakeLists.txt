lockstep_library(cases LINK lockstep-reference lockstep-support)
