foreach(part include virtual cuda cudnn planted)
  add_subdirectory(${part})
endforeach()
