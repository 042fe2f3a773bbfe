set(layers model ir memory modules checks interpreter decoder instructions passes)
list(TRANSFORM layers PREPEND ../)
lockstep_library(vgpu-machine FOLDERS ${layers} . LINK lockstep-vgpu-shadow lockstep-vgpu-coverage)
# A register is read as whatever type an instruction names, and loops over lanes must become vector code.
target_compile_options(lockstep-vgpu-machine PRIVATE -fno-strict-aliasing -fno-math-errno -fno-trapping-math
                       -ftree-vectorize)

# Most of a file's time goes on the headers that all share, so groups of files are compiled as one, in every kind of
# build. The checks go with the interpreter, so that they are inlined into each access.
set_target_properties(lockstep-vgpu-machine PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
function(unity_group name)
  list(TRANSFORM ARGN REPLACE .+ ../\\0.cpp)
  file(GLOB files ${ARGN})
  set_source_files_properties(${files} PROPERTIES UNITY_GROUP ${name})
endfunction()
unity_group(memory model/* memory/* machine/*)
unity_group(code ir/* modules/* decoder/* passes/*)
unity_group(execution checks/* interpreter/*)
unity_group(instructions instructions/*)
unity_group(effects instructions/atomic instructions/call instructions/control instructions/mbarrier instructions/memory
            instructions/matrix_transfer instructions/square_matrix instructions/warp)
unity_group(reals instructions/approximate instructions/convert instructions/floating instructions/half
            instructions/half_cells instructions/matrix_product instructions/narrow_product instructions/tile_product
            instructions/wide_product)
unity_group(hopper checks/async_work checks/early_launch checks/other_streams checks/overlap checks/proxies
            checks/shared_flags interpreter/bulk_copy interpreter/cluster interpreter/transactions instructions/bulk
            instructions/cluster instructions/warpgroup)
if(CMAKE_UNITY_BUILD)
  target_precompile_headers(lockstep-vgpu-machine PRIVATE ${LOCKSTEP_USUAL_HEADERS} ../interpreter/warp.h)
endif()

if(TARGET vgpu-machine-tests)
  target_compile_definitions(vgpu-machine-tests PRIVATE LOCKSTEP_PTX_SEEDS="${PROJECT_SOURCE_DIR}/tests/fuzz/seeds/ptx")
endif()
if(TARGET vgpu-machine-bench)
  set(kernels ${PROJECT_SOURCE_DIR}/benchmarks/virtual_gpu/bench_kernels)
  set(ptx ${CMAKE_CURRENT_BINARY_DIR}/bench_kernels.ptx)
  target_link_libraries(vgpu-machine-bench PRIVATE lockstep-plugin OpenCL::Headers ${CMAKE_DL_LIBS})
  target_compile_definitions(vgpu-machine-bench PRIVATE LOCKSTEP_BENCH_PTX="${ptx}" LOCKSTEP_BENCH_OPENCL="${kernels}.cl")
  # Where the plain GEMM's inner loop happens to straddle a cache line, it runs half as long again and flatters us.
  target_compile_options(vgpu-machine-bench PRIVATE -falign-loops=64)
  if(CMAKE_CUDA_COMPILER)
    add_custom_command(OUTPUT ${ptx} DEPENDS ${kernels}.cu
                       COMMAND ${CMAKE_CUDA_COMPILER} -ptx -arch=sm_75 -lineinfo ${kernels}.cu -o ${ptx})
    target_sources(vgpu-machine-bench PRIVATE ${ptx})
  endif()
endif()
