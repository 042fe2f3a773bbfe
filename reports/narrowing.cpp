#include "reports/narrowing.h"

#include "reports/wording.h"
#include "support/text.h"

namespace lockstep {
namespace {

// Stored runs hold these words, so they must stay as they are.
constexpr std::string_view kOmissionStart = "The backend declares that it does not give ";

void insert_listed(std::string_view list, std::set<std::string>& names) {
  for (const std::string& name : split(list, ',')) names.emplace(trim(name));
}

std::string joined_names(const std::set<std::string>& names, std::string_view separator) {
  return join(std::vector(names.begin(), names.end()), separator);
}

}  // namespace

std::string checks_of(const Manifest& manifest) {
  std::set<std::string> names;
  for (const Fact& fact : manifest.environment) {
    if (fact.name == "Checks") insert_listed(fact.value, names);
  }
  return names.empty() ? "all" : joined_names(names, ",");
}

std::string omission_note(const std::vector<std::string>& tensors) {
  return std::string(kOmissionStart) + join(tensors, ", ") + ".";
}

std::set<std::string> omitted_tensors(const Record& record) {
  std::set<std::string> names;
  for (const std::string_view note : record.notes) {
    if (!note.starts_with(kOmissionStart) || !note.ends_with('.')) continue;
    insert_listed(note.substr(kOmissionStart.size(), note.size() - kOmissionStart.size() - 1), names);
  }
  return names;
}

void Omissions::add(const Record& record, const std::set<std::string>& tensors) {
  if (!tensors.empty()) tensors_[record.backend][record.op].insert(tensors.begin(), tensors.end());
}

std::vector<std::string> Omissions::clauses() const {
  std::vector<std::string> clauses;
  for (const auto& [backend, by_operator] : tensors_) {
    std::vector<std::string> parts;
    for (const auto& [op, names] : by_operator) parts.push_back(joined_names(names, ", ") + " of " + op);
    clauses.push_back(subject_text(backend, "") + " omits " + join(parts, "; "));
  }
  return clauses;
}

}  // namespace lockstep
