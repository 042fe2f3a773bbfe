lockstep_library(run LINK lockstep-session lockstep-shrink lockstep-hunt)

if(LOCKSTEP_TESTS)
  add_subdirectory(test_plugins)
endif()
lockstep_python_tests(run.SlowCommands test_run.py)
lockstep_python_tests(run.SlowSettings test_settings.py)
lockstep_python_tests(run.SlowHuntAndShrink test_hunt_and_shrink.py)
lockstep_python_tests(run.SlowTemplates test_templates.py)
