#include "gpu/virtual/findings/finding.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "gpu/virtual/findings/host_place.h"
#include "support/device_checks.h"

namespace lockstep::vgpu {
namespace {

static_assert(kDeviceChecks.size() == kFindingKinds);

bool is_origin(const Location& location) { return location.action == kLaunched || location.action == kAllocated; }

std::string merge_key(const Finding& finding) {
  std::string key =
      fmt::format("{} {} {}", kind_name(finding.kind), static_cast<int>(finding.severity), finding.kernel);
  std::vector<std::string> locations;
  for (const Location& location : finding.locations) {
    if (is_origin(location)) break;
    locations.push_back(fmt::format("\n{}:{}", location.file, location.line));
  }
  std::sort(locations.begin(), locations.end());
  for (const std::string& location : locations) key += location;
  if (!finding.rival.empty()) return key + "\n" + finding.rival;
  return locations.empty() ? key + finding.message : key;
}

}  // namespace

std::string_view kind_name(FindingKind kind) { return kDeviceChecks[static_cast<size_t>(kind)]; }

Checks Checks::parse(std::string_view list) { return Checks(parse_checks(list).to_ulong()); }

void FindingLog::add(Finding finding) {
  ++offered_;
  if (!checks_.has(finding.kind)) return;
  const bool is_of_a_call = finding.kind != FindingKind::leak && finding.rival.empty();
  if (is_of_a_call && current_host_action() == kCalled) locate_on_host(finding, current_host_place(), kCalled);
  const auto [entry, is_new] = index_.try_emplace(merge_key(finding), findings_.size());
  if (is_new || finding.reach > findings_[entry->second].reach) add_origins(finding);
  if (is_new) return findings_.push_back(std::move(finding));
  Finding& kept = findings_[entry->second];
  if (finding.reach > kept.reach) std::swap(kept, finding);
  kept.count += finding.count;
}

void FindingLog::add_if_new(Finding finding) {
  if (!index_.try_emplace(merge_key(finding), findings_.size()).second) return;
  ++offered_;
  findings_.push_back(std::move(finding));
}

void FindingLog::add_origins(Finding& finding) const {
  const bool is_of_a_launch = finding.rival.empty() && current_host_action() == kLaunched;
  if (is_of_a_launch) locate_on_host(finding, current_host_place(), kLaunched);
  // Where memory came from says nothing about the order of accesses to it.
  const bool is_race = finding.kind == FindingKind::data_race || finding.kind == FindingKind::stream_race;
  if (is_race || finding.allocation.empty() || !place_of_allocation) return;
  locate_on_host(finding, place_of_allocation(finding.allocation), kAllocated);
}

std::vector<Finding> FindingLog::take() {
  index_.clear();
  return std::exchange(findings_, {});
}

}  // namespace lockstep::vgpu
