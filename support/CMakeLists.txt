lockstep_library(support LINK fmt::fmt)
