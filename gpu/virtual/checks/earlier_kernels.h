// Questions about a kernel that has run, and that the current one may overlap on a card.
#pragma once

#include "gpu/virtual/checks/async_work.h"
#include "gpu/virtual/checks/state.h"

namespace lockstep::vgpu {

inline constexpr uint64_t kAllBlocks = ~uint64_t{0};  // the block of a release that covers a whole launch

// Covers all of that kernel's accesses before `time`. Up to its start, that stands for all that it came after.
inline SyncGraph::Release all_before(const Predecessor& kernel, Time time) {
  return {.block = kAllBlocks, .block_time = time, .lanes = kAllLanes, .launch = kernel.start};
}

// Where an access of that kernel has ended, as its releases know it.
inline Moment end_of(const Predecessor& kernel, Stamp access) {
  const AsyncWork* work = work_issued_at(kernel.works, stamps::time(access));
  if (work != nullptr) return work->global_done;
  return {kernel.order ? kernel.order->block_at(stamps::time(access)) : 0, access};
}

inline bool covers_whole(SyncGraph& graph, SyncGraph::Node node, const Predecessor& kernel) {
  return graph.covers(node, kAllBlocks, stamps::first_at(kernel.end), kernel.start);
}

inline bool covers_end(SyncGraph& graph, SyncGraph::Node node, const Predecessor& kernel, Moment end) {
  return end.stamp != 0 && graph.covers(node, end.block, end.stamp, kernel.start);
}

// By a release of its own, or by a wait for the whole kernel.
inline bool covers_access(SyncGraph& graph, SyncGraph::Node node, const Predecessor& kernel, Moment end) {
  return covers_end(graph, node, kernel, end) || covers_whole(graph, node, kernel);
}

inline SyncGraph::Node adopt(LaunchChecks& checks, const Predecessor& kernel, SyncGraph::Node node) {
  return checks.order.graph.adopt(kernel.order->graph, kernel.start, node, checks.overlap.kernels.front()->start - 1);
}

// What the kernels ahead have fenced before their triggers, and what those that have ended had learnt.
inline SyncGraph::Node published(LaunchChecks& checks) {
  LaunchOverlap& overlap = checks.overlap;
  if (overlap.published) return *overlap.published;
  SyncGraph::Node all = SyncGraph::kNothing;
  for (const auto& kernel : overlap.ahead.kernels) {
    if (kernel->order) all = checks.order.graph.join(all, adopt(checks, *kernel, kernel->published));
  }
  for (const auto& kernel : checks.trails.kernels()) {
    if (kernel->end > overlap.kernels.front()->start && checks.timeline.is_ordered(kernel->end) &&
        std::ranges::count(overlap.ahead.kernels, kernel) == 0) {
      all = checks.order.graph.join(all, adopt(checks, *kernel, kernel->learnt));
    }
  }
  return overlap.published.emplace(all);
}

}  // namespace lockstep::vgpu
