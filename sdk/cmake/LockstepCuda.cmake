# The component CUDA: enables that language and finds its toolkit. The compiler that Lockstep was built with serves
# where there is no other, since ci/setup brings one that is not on the PATH.

if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  get_filename_component(_lockstep_nvcc_folder "${_lockstep_own_nvcc}" DIRECTORY)
  find_program(Lockstep_NVCC nvcc HINTS "${CUDAToolkit_ROOT}/bin" "$ENV{CUDA_PATH}/bin"
               PATHS "${_lockstep_nvcc_folder}" /usr/local/cuda/bin)
  mark_as_advanced(Lockstep_NVCC)
  if(NOT Lockstep_NVCC)
    set(Lockstep_CUDA_FOUND FALSE)
    return()
  endif()
  set(CMAKE_CUDA_COMPILER "${Lockstep_NVCC}" CACHE FILEPATH "The CUDA compiler" FORCE)
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # PTX alone serves the virtual GPU and, through the driver's compiler, every card since Turing.
  set(CMAKE_CUDA_ARCHITECTURES 75-virtual CACHE STRING "CUDA architectures")
endif()
enable_language(CUDA)

# For a project that asks for 3.25, that version of CMake insists on nvToolsExt, which later toolkits lack.
set(_lockstep_minimum "${CMAKE_MINIMUM_REQUIRED_VERSION}")
set(CMAKE_MINIMUM_REQUIRED_VERSION 3.18)
find_package(CUDAToolkit QUIET)
set(CMAKE_MINIMUM_REQUIRED_VERSION "${_lockstep_minimum}")
set(Lockstep_CUDA_FOUND ${CUDAToolkit_FOUND})
