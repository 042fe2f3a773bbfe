#pragma once

// The ways in which a run can test less than another with the same plan, as stored runs show them.

#include <set>
#include <string>
#include <vector>

#include "reports/run.h"

namespace lockstep {

// The value of --checks, in one spelling for each set of checks.
std::string checks_of(const Manifest& manifest);

// The note of a run whose time limit cut a fixed plan short. It is a gap where the whole plan was demanded.
inline constexpr const char* kOutOfTime = "The time ran out before the last case.";

// The note of a case whose backend leaves out these results, and the way back from a record's notes to the names.
std::string omission_note(const std::vector<std::string>& tensors);
std::set<std::string> omitted_tensors(const Record& record);

// Tensors that were not judged, by backend and operator.
class Omissions {
 public:
  void add(const Record& record, const std::set<std::string>& tensors);

  // For each backend: "libgru.so omits dR, dh0 of gru".
  std::vector<std::string> clauses() const;

 private:
  std::map<std::string, std::map<std::string, std::set<std::string>>> tensors_;
};

}  // namespace lockstep
