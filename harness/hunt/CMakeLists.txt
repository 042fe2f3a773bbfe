lockstep_library(hunt LINK lockstep-session)
