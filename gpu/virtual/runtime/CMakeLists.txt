lockstep_library(vgpu-runtime LINK lockstep-vgpu-machine lockstep-fatbin nlohmann_json::nlohmann_json CUDA::toolkit
                                   Threads::Threads ${CMAKE_DL_LIBS})
vgpu_share(lockstep-vgpu-runtime lockstep-vgpu-machine lockstep-vgpu-checks)

add_library(lockstep-vgpu SHARED $<TARGET_OBJECTS:lockstep-vgpu-runtime> $<TARGET_OBJECTS:lockstep-vgpu-machine>
                                 $<TARGET_OBJECTS:lockstep-vgpu-checks>)
target_link_libraries(lockstep-vgpu PRIVATE lockstep-vgpu-runtime)
# Pending work and the helper thread need the code until the process ends.
target_link_options(lockstep-vgpu PRIVATE LINKER:-z,nodelete)
vgpu_ship(lockstep-vgpu "{ global: lockstep_vgpu_control; _ZN8lockstep4vgpu*; _ZNK8lockstep4vgpu*; local: *; };")

vgpu_matches(errors "\n +(cuda(Success|Error[A-Za-z0-9]+)) += +[0-9]" driver_types.h)
list(TRANSFORM errors REPLACE "^.+$" "{\\0, \"\\0\"},\n")
list(JOIN errors "" errors)
file(CONFIGURE OUTPUT cuda_error_names.inc CONTENT "${errors}")

vgpu_matches(names "CUDARTAPI +(cuda[A-Za-z0-9_]+)" cuda_runtime_api.h cuda_profiler_api.h cuda_gl_interop.h
             cuda_egl_interop.h cuda_vdpau_interop.h)
vgpu_matches(ptsz "API_PTSZ\\((cuda[A-Za-z0-9_]+)" cuda_runtime_api.h)
vgpu_matches(ptds "API_PTDS\\((cuda[A-Za-z0-9_]+)" cuda_runtime_api.h)
# What one version has and the other's headers do not declare.
file(STRINGS other_entry_points.txt others REGEX "^[^#]")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS other_entry_points.txt)
list(TRANSFORM ptsz APPEND _ptsz)
list(TRANSFORM ptds APPEND _ptds)
vgpu_stand_ins(cudart ${names} ${ptsz} ${ptds} ${others})
vgpu_replacement(cudart)

# A stand-in for the driver, which a static runtime and NVIDIA's other libraries look for. It only says that they did.
vgpu_matches(names "CUDAAPI +(cu[A-Za-z0-9_]+)" cuda.h)
vgpu_matches(renamed "#define +cu[A-Za-z0-9_]+ +[_A-Z(]*(cu[A-Za-z0-9_]+)" cuda.h)
vgpu_stand_ins(cuda ${names} ${renamed})
add_library(virtual-driver SHARED)
target_link_libraries(virtual-driver PRIVATE cuda-stand-ins lockstep-vgpu)
set_target_properties(virtual-driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1)
vgpu_ship(virtual-driver "{ global: cu*; local: *; };")
