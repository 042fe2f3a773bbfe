foreach(part include virtual cuda cudnn opencl planted)
  add_subdirectory(${part})
endforeach()
