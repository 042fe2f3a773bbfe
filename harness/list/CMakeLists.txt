lockstep_library(list LINK lockstep-session nlohmann_json::nlohmann_json)
