# A plugin that defines a cell and a loss of its own. It builds alone, given -DCMAKE_PREFIX_PATH=PREFIX of an installed
# Lockstep.
cmake_minimum_required(VERSION 3.18)
project(LockstepSlstm CXX)

find_package(Lockstep REQUIRED OPTIONAL_COMPONENTS CUDA)
if(NOT Lockstep_CUDA_FOUND)
  message(WARNING "The sLSTM example needs nvcc.")
  return()
endif()

lockstep_add_plugin(slstm definition.cpp slstm.cu poly_loss.cu)

enable_testing()
lockstep_add_test(slstm.SlowGate PLUGIN slstm OPERATORS slstm poly-loss
                  ARGS --cases 300 --jobs 1 --shrink-time 0 --failures none)
