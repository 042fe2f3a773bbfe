lockstep_library(shrink LINK lockstep-session)
