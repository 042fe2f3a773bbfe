lockstep_library(report-command LINK lockstep-command lockstep-reports)
lockstep_python_tests(report test_report.py)
lockstep_python_tests(report.LimitsSlow test_stored_limits.py)
lockstep_python_tests(report.PageSlow test_page.py)
