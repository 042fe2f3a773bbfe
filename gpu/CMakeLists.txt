foreach(part include virtual cuda planted)
  add_subdirectory(${part})
endforeach()
