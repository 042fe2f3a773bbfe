# The built-in backend: a plugin like any user's. Its objects stand alone so that a copy with one file changed need only
# compile that file and link again.

if(NOT CMAKE_CUDA_COMPILER)
  return()
endif()

set(CMAKE_CUDA_FLAGS_RELEASE -DNDEBUG)

lockstep_glob(sources *.cu common cells criteria layers models)
add_library(cuda-kernels OBJECT ${sources})
target_include_directories(cuda-kernels PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(cuda-kernels PUBLIC lockstep-plugin CUDA::cublas)

# Not libcuda.so, which is the driver's name.
add_library(cuda-backend MODULE)
target_link_libraries(cuda-backend PRIVATE cuda-kernels)
set_target_properties(cuda-backend PROPERTIES PREFIX "" OUTPUT_NAME cuda)
lockstep_ship(cuda-backend ${LOCKSTEP_LIB_DIR}/backends)

lockstep_python_tests(cuda.cells cells/test_cell_kernels.py)
lockstep_python_tests(cuda.kernels test_kernels.py)
