#include "reports/baseline.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "reports/wording.h"

namespace lockstep {
namespace {

// Another order of summation can move the worst element by a factor of two, and a tiny share by much more.
constexpr double kNotableGrowth = 3, kNotableShare = 0.1;

// Where the baseline ran a case on several subjects, the same backend counts for more than the same device.
int likeness(const Record& a, const Record& b) {
  return (a.backend == b.backend ? 2 : 0) + (a.device == b.device ? 1 : 0);
}

}  // namespace

void compare_with_baseline(Run& run, const Run& baseline, const std::string& baseline_name) {
  std::map<std::string_view, std::vector<const Record*>> earlier;
  for (const Record& record : baseline.records) earlier[record.line].push_back(&record);

  std::set<std::string_view> shared;
  for (Record& record : run.records) {
    record.before.reset();
    const auto found = earlier.find(record.line);
    if (found == earlier.end()) continue;
    const Record* match = *std::max_element(found->second.begin(), found->second.end(), [&](auto* a, auto* b) {
      return likeness(*a, record) < likeness(*b, record);
    });
    record.before = Before{match->status, match->budget_used};
    shared.insert(found->first);
  }

  run.manifest.baseline = baseline_name;
  const auto absent = static_cast<int64_t>(earlier.size() - shared.size());
  if (shared.empty()) {
    run.manifest.notes.push_back(fmt::format(
        "No case is also in the baseline {}, so nothing was compared. Use its suite and seed.", baseline_name));
  } else if (absent > 0 && run.manifest.shard.count == 1) {
    run.manifest.notes.push_back(fmt::format("This run lacks {} of the baseline.", counted(absent, "case")));
  }
}

Change change_of(const Record& record) {
  if (!record.before) return Change::none;
  const Status before = record.before->status, now = record.status;
  if (now == Status::fail) return before == Status::fail ? Change::none : Change::newly_fails;
  if (now == Status::pass && before == Status::fail) return Change::fixed;
  if (before != Status::pass || now == Status::error) return Change::none;
  if (now != Status::pass) return Change::lost;

  if (!record.budget_used || !record.before->budget_used) return Change::none;
  const double used = *record.budget_used;
  const bool grew = used >= kNotableShare && used >= kNotableGrowth * *record.before->budget_used;
  return grew ? Change::error_grew : Change::none;
}

std::vector<ChangedCases> changed_cases(const std::vector<Record>& records) {
  std::vector<ChangedCases> changes = {
      {}, {"Newly failing"}, {"No longer judged"}, {"Fixed"}, {"Error grew, still within budget"}};
  for (const Record& record : records) {
    const Change change = change_of(record);
    if (change != Change::none) changes[static_cast<size_t>(change)].records.push_back(&record);
  }
  std::erase_if(changes, [](const ChangedCases& change) { return change.records.empty(); });
  return changes;
}

std::string describe_change(const Record& record) {
  if (!record.before) return "";
  if (change_of(record) != Change::error_grew) {
    return fmt::format("{} → {}", status_name(record.before->status), status_name(record.status));
  }
  return fmt::format("{} → {} of the budget", budget_share(*record.before->budget_used),
                     budget_share(*record.budget_used));
}

}  // namespace lockstep
