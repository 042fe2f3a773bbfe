add_library(lockstep-vgpu-machine INTERFACE)
target_link_libraries(lockstep-vgpu-machine INTERFACE lockstep-vgpu-checks)
