lockstep_library(reports LINK lockstep-support)
target_link_libraries(lockstep-reports PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(output_folder.cpp PROPERTIES COMPILE_DEFINITIONS LOCKSTEP_VERSION="${PROJECT_VERSION}")
