lockstep_library(vgpu-blas LINK lockstep-support)
# Without these, g++ leaves the loops that convert and round scalar.
target_compile_options(lockstep-vgpu-blas PRIVATE -O3 -fno-trapping-math)

vgpu_matches(names "CUBLASWINAPI[ \n]+(cublas[A-Za-z0-9_]+)" cublas_api.h cublas.h cublasXt.h)
vgpu_stand_ins(cublas ${names})
vgpu_replacement(cublas LINK lockstep-vgpu-blas)
