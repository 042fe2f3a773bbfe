// Questions about another kernel that the current one may overlap on a card.
#pragma once

#include "gpu/virtual/checks/async_work.h"
#include "gpu/virtual/checks/state.h"

namespace lockstep::vgpu {

inline constexpr uint64_t kNoBlock = ~uint64_t{0};

// Another operation's access, as a sync graph can be asked about it.
struct OtherAccess {
  uint64_t block;
  Stamp stamp;
  Time launch;

  bool is_covered_by(SyncGraph::Node node, SyncGraph& graph) const {
    return stamp != 0 && graph.covers(node, block, stamp, launch);
  }
};

// A whole stream counts as one block, of a launch that no time names.
inline OtherAccess as_part_of_stream(StreamId stream, Stamp access) {
  return {kNoBlock - stream, access, stamps::kLastTime};
}

// Covers all of that stream's accesses up to that time.
inline SyncGraph::Release all_until(StreamId stream, Time time) {
  return {.block = kNoBlock - stream, .block_time = time + 1, .lanes = kAllLanes, .launch = stamps::kLastTime};
}

// Where an access of that kernel has ended, as its releases know it.
inline OtherAccess end_of(const Predecessor& kernel, Stamp access) {
  const AsyncWork* work = work_issued_at(kernel.async.works, stamps::time(access));
  if (work != nullptr) return {work->global_done.block, work->global_done.stamp, kernel.start};
  return {kernel.order.turns.empty() ? 0 : kernel.order.block_at(stamps::time(access)), access, kernel.start};
}

inline OtherAccess last_of(const Predecessor& kernel) {
  return as_part_of_stream(kernel.stream, stamps::first_at(kernel.end));
}

// For a node that the kernel holds. A forgotten kernel's may have been given to another.
inline SyncGraph::Node still_of_use(const LaunchChecks& checks, const Predecessor& kernel, SyncGraph::Node node) {
  if (kernel.end <= checks.flags.forgotten_until()) return SyncGraph::kNothing;
  return checks.graph.if_later_than(checks.overlap.ordered_until, node);
}

// What the kernels ahead have fenced before their triggers, and what those that have ended had learnt.
inline SyncGraph::Node published(LaunchChecks& checks) {
  LaunchOverlap& overlap = checks.overlap;
  if (overlap.published) return *overlap.published;
  SyncGraph::Node all = SyncGraph::kNothing;
  const auto add = [&](const Predecessor& kernel, SyncGraph::Node node) {
    all = checks.graph.join(all, still_of_use(checks, kernel, node));
  };
  for (const auto& kernel : overlap.ahead.kernels) add(*kernel, kernel->published);
  const auto& kept = checks.flags.kernels();
  for (auto kernel = kept.rbegin(); kernel != kept.rend(); ++kernel) {
    if ((*kernel)->end <= overlap.ordered_until && checks.pauses == nullptr) break;
    if ((*kernel)->end <= checks.own->after.of((*kernel)->stream)) add(**kernel, (*kernel)->learnt);
  }
  return overlap.published.emplace(all);
}

// For an atomic or volatile access. An atomic whose result decides no branch or address mostly just counts.
inline bool acts_on_value(const Instruction& access) {
  return access.opcode == Opcode::load || access.access.use != ValueUse::data;
}

// The access at `site` might have another verdict, or read another value, if the operation that was running at `time`
// had been slower.
inline void rely_on_order(LaunchChecks& checks, Site site, Time time, Site other_site) {
  if (checks.past == nullptr) return;
  const Timeline::Entry& other = checks.timeline.entry_at(time);
  Reliance& reliance = checks.overlap.reliance;
  reliance.since = std::min(reliance.since, other.start);
  reliance.sites.emplace(site, other.code.get(), other_site);
}

}  // namespace lockstep::vgpu
