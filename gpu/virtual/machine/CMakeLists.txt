lockstep_library(vgpu-machine FOLDERS . code memory execution instructions
                 LINK lockstep-vgpu-checks lockstep-vgpu-ptx)
# A register is read as whatever type an instruction names, and loops over lanes must become vector code.
target_compile_options(lockstep-vgpu-machine PRIVATE -fno-strict-aliasing -fno-math-errno -fno-trapping-math
                       -ftree-vectorize)
