# Plugins that the commands' tests run. Each is built as test_plugins/NAME.so.

set(sources host_mse.cpp card_sum.cpp stand_in_cuda.cpp)
if(CMAKE_CUDA_COMPILER)
  list(APPEND sources ticket_sum.cu)
endif()
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_library(test-plugin-${name} MODULE ${source})
  target_link_libraries(test-plugin-${name} PRIVATE lockstep-plugin)
  target_include_directories(test-plugin-${name} PRIVATE ${PROJECT_SOURCE_DIR})
  set_target_properties(test-plugin-${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name})
endforeach()
