lockstep_library(vgpu-ptx LINK lockstep-support)
