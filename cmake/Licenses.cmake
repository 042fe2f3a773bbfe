# A step of installing. Beside each file that was copied from another project it puts NAME.copyright, the copyright file
# of that project's Debian package, and the licence texts that this refers to. It does nothing without dpkg.

set(copies ${CMAKE_INSTALL_MANIFEST_FILES})
list(FILTER copies INCLUDE REGEX "/lockstep/deps/[^/]+$|/include/dlpack/[^/]+$")
list(TRANSFORM copies REPLACE "^.*/" "*/" OUTPUT_VARIABLE patterns)
execute_process(COMMAND dpkg-query --search ${patterns} OUTPUT_VARIABLE owners ERROR_QUIET)

foreach(copy IN LISTS copies)
  get_filename_component(folder "${copy}" DIRECTORY)
  get_filename_component(name "${copy}" NAME)
  get_filename_component(stem "${copy}" NAME_WE)
  string(REGEX REPLACE "[.+]" "[\\0]" name "${name}")
  # Not a package that keeps a private copy of the same library.
  if(NOT "\n${owners}" MATCHES "\n([^:, \n]+)[^ \n]*: (/usr)?/(lib/[^/\n]+-linux-gnu|include/dlpack)/${name}\n")
    continue()
  endif()
  get_filename_component(notice /usr/share/doc/${CMAKE_MATCH_1}/copyright REALPATH)
  if(NOT EXISTS ${notice})
    continue()
  endif()
  file(INSTALL ${notice} DESTINATION "${folder}" RENAME ${stem}.copyright MESSAGE_LAZY)

  file(READ ${notice} text)
  string(REGEX MATCHALL "/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]" licences "${text}")
  foreach(licence IN LISTS licences)
    if(EXISTS ${licence})
      file(INSTALL ${licence} DESTINATION "${folder}/common-licenses" FOLLOW_SYMLINK_CHAIN MESSAGE_LAZY)
    endif()
  endforeach()
endforeach()
