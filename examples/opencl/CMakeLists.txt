cmake_minimum_required(VERSION 3.18)
project(OpenClMse CXX)

find_package(Lockstep REQUIRED)
find_package(OpenCLHeaders REQUIRED)

lockstep_add_plugin(opencl-mse mse.cpp LINK OpenCL::Headers ${CMAKE_DL_LIBS})

enable_testing()
lockstep_add_test(opencl.example PLUGIN opencl-mse OPERATORS mse ARGS --cases 20)
