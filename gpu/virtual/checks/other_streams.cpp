#include "gpu/virtual/checks/other_streams.h"

#include <fmt/core.h>

#include <algorithm>

#include "gpu/virtual/checks/caches.h"
#include "gpu/virtual/checks/earlier_kernels.h"
#include "gpu/virtual/checks/early_launch.h"
#include "gpu/virtual/checks/ordering.h"
#include "gpu/virtual/checks/proxies.h"
#include "gpu/virtual/shadow/stream_race.h"

namespace lockstep::vgpu {
namespace {

// Null if it has had nothing to do with flags, or has been forgotten.
const Predecessor* kernel_of(const LaunchChecks& checks, Stamp access) {
  return checks.flags.kernel_that_began_at(checks.timeline.entry_at(stamps::time(access)).operation);
}

// Gives what is wrong, if anything.
std::optional<RaceCause> judge_by_flags(const StreamConflict& conflict, const Predecessor* kernel) {
  CheckedWarp& warp = conflict.warp;
  LaunchChecks& checks = warp.checks();
  const int lane = static_cast<int>(stamps::thread(conflict.later) % kWarpSize);
  const StreamId stream = checks.timeline.entry_at(stamps::time(conflict.earlier)).stream;
  std::optional cause = RaceCause::no_order;
  for (const OtherAccess& access : {kernel != nullptr ? end_of(*kernel, conflict.earlier) : OtherAccess{},
                                    as_part_of_stream(stream, conflict.earlier)}) {
    if (access.is_covered_by(published(checks), checks.graph)) return std::nullopt;
    if (!access.is_covered_by(warp.order().known[lane], checks.graph)) continue;
    cause = fault_of_poll(warp, conflict.instruction, lane, conflict.region.info.base + conflict.offset, access);
    if (!cause) break;
  }
  return cause;
}

bool may_be_ordered_by_forgotten_flag(LaunchChecks& checks, Stamp earlier) {
  return stamps::time(earlier) <= checks.flags.forgotten_until() &&
         (checks.overlap.has_tested_flag || published(checks) != SyncGraph::kNothing);
}

}  // namespace

void judge_stream_conflict(const StreamConflict& conflict, LaunchFindings::Key key) {
  LaunchChecks& checks = conflict.warp.checks();
  const Stamp earlier = conflict.earlier, later = conflict.later;
  ++checks.overlap.questions;
  const Predecessor* kernel = kernel_of(checks, earlier);
  // Only in a rerun does a kernel go on after its dependent has begun.
  const bool is_dependent = kernel != nullptr && std::ranges::count(kernel->starts_ahead, checks.own->start) != 0;
  if (is_dependent && kernel->order.awaiting_sites.contains(stamps::site(earlier))) return;

  const auto cause = judge_by_flags(conflict, kernel);
  if (cause != RaceCause::no_order) rely_on_order(checks, stamps::site(later), stamps::time(earlier), key.other_site);
  if (!cause) return;
  const Severity wording = key.severity;
  const bool is_undecided =
      cause == RaceCause::no_order && wording == Severity::error && may_be_ordered_by_forgotten_flag(checks, earlier);
  if (cause != RaceCause::no_order) key.severity = severity_of(*cause);
  if (is_undecided) key.severity = Severity::warning;
  checks.findings.add(key, [&] {
    const std::string place = conflict.region.place(static_cast<int64_t>(conflict.offset));
    Finding finding = stream_race(checks.timeline, earlier, later, wording, place);
    finding.allocation = conflict.region.info.name;
    finding.is_undecided = is_undecided;
    if (is_dependent) word_as_early_access(finding, checks.timeline, later, earlier, wording, place);
    if (cause != RaceCause::no_order) {
      finding.advice = advice_on_stale_bytes(*cause, earlier, later, place);
    } else if (is_undecided) {
      finding.advice = kAdviceOnForgotten;
    } else if (is_atomic(stamps::kind(earlier)) && is_atomic(stamps::kind(later)) &&
               crosses_proxies(checks, conflict.instruction, earlier)) {
      finding.advice = fmt::format("{} {}", kAdviceOnReductions, finding.advice);
    }
    return finding;
  });
}

void observe_other_kernels_store(CheckedWarp& warp, LaneMask lanes, Stamp store) {
  const Predecessor* kernel = kernel_of(warp.checks(), store);
  if (kernel == nullptr) return;
  const OtherAccess end = end_of(*kernel, store);
  if (!end.is_covered_by(warp.order().known[first_lane(lanes)], warp.checks().graph))
    observe_store(warp, lanes, end.block, store, end.launch);
}

}  // namespace lockstep::vgpu
