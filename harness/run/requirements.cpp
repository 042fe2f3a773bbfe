#include "harness/run/requirements.h"

#include <algorithm>

#include "harness/session/session.h"
#include "reports/wording.h"

namespace lockstep {
namespace {

bool is_covered(const CasePattern& pattern, const Backend& backend, std::span<const Record> records) {
  return std::any_of(records.begin(), records.end(), [&](const Record& record) {
    const bool judged = record.status == Status::pass || record.status == Status::fail;
    return judged && record.backend == backend.name && record.op == pattern.operators().front()->name &&
           pattern.matches(parse_case(record.line));
  });
}

// Shards merge requirements by their text, and may hold a plugin in different folders: so no folder unless needed.
std::string backend_label(const Backend& backend, std::span<const Setup> setups) {
  const std::string label = subject_text(backend.name, "");
  const auto namesakes = std::count_if(setups.begin(), setups.end(), [&](const Setup& setup) {
    return subject_text(setup.target.backend.name, "") == label;
  });
  return namesakes > 1 ? backend.name : label;
}

}  // namespace

std::vector<Requirement> check_coverage(std::span<const CasePattern> required, std::span<const Setup> setups,
                                        std::span<const Record> records) {
  std::vector<Requirement> requirements;
  for (const CasePattern& pattern : required) {
    bool offered = false;
    for (const Setup& setup : setups) {
      const Backend& backend = setup.target.backend;
      if (offered_types(backend, *pattern.operators().front()).empty()) continue;
      offered = true;
      const std::string whose = setups.size() > 1 ? " with " + backend_label(backend, setups) : "";
      requirements.push_back({pattern.text() + whose, is_covered(pattern, backend, records)});
    }
    if (!offered) requirements.push_back({pattern.text(), false});
  }
  return requirements;
}

}  // namespace lockstep
