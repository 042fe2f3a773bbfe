lockstep_library(evidence LINK lockstep-reports lockstep-verdict)
