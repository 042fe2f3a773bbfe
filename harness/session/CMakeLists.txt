lockstep_library(session LINK lockstep-worker lockstep-cases lockstep-reports lockstep-command Threads::Threads)
