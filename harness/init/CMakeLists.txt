lockstep_library(init LINK lockstep-reference lockstep-command)
