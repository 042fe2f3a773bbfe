#pragma once

#include <stdexcept>
#include <string>

namespace lockstep {

enum class ExitCode { passed = 0, fault = 1, bad_input = 2, could_not_check = 3 };

// The one error type. Its message names the cause and the way out.
class Error : public std::runtime_error {
 public:
  Error(ExitCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ExitCode code() const { return code_; }

 private:
  ExitCode code_;
};

inline Error bad_input(const std::string& message) { return {ExitCode::bad_input, message}; }
inline Error could_not_check(const std::string& message) { return {ExitCode::could_not_check, message}; }
inline Error defect(const std::string& message) { return could_not_check("a defect in Lockstep: " + message); }

}  // namespace lockstep
