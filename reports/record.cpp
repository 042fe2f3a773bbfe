#include "reports/record.h"

#include <array>

namespace lockstep {

std::string_view status_name(Status status) {
  constexpr std::array<std::string_view, 5> kNames = {"pass", "fail", "undecided", "unsupported", "error"};
  return kNames[static_cast<size_t>(status)];
}

const Finding* main_finding(const Record& record) {
  const Finding* first_known = nullptr;
  for (const Finding& finding : record.findings) {
    if (finding.severity != Severity::error) continue;
    if (finding.known.empty()) return &finding;
    if (first_known == nullptr) first_known = &finding;
  }
  return first_known;
}

bool is_known_failure(const Record& record) {
  const Finding* finding = main_finding(record);
  return record.status == Status::fail && finding != nullptr && !finding->known.empty();
}

std::string cause_of(const Record& record) {
  const Finding* finding = main_finding(record);
  return record.backend + " " + record.device + " " + record.op + " " + (finding ? cause_of(*finding) : record.reason);
}

}  // namespace lockstep
