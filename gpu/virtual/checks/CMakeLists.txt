lockstep_library(vgpu-checks LINK lockstep-support)
# The loops over shadow cells have no fixed length, and -O2 would leave them scalar.
target_compile_options(lockstep-vgpu-checks PRIVATE -O3)
