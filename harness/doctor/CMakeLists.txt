# What a worker asks the machine's libraries, what is concluded from that and from files, and the command.

lockstep_library(inquiries FOLDERS inquiries LINK lockstep-backend)
lockstep_library(doctor LINK lockstep-worker lockstep-reports lockstep-command)

if(LOCKSTEP_TESTS AND CMAKE_CUDA_COMPILER)
  lockstep_python_tests(doctor test_doctor.py)
  set_property(TEST doctor APPEND PROPERTY ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})
endif()
