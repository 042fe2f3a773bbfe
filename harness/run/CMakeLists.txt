lockstep_library(run LINK lockstep-session lockstep-shrink lockstep-hunt)
