lockstep_library(vgpu-checks LINK lockstep-support)
