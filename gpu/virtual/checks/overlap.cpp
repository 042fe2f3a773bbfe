#include "gpu/virtual/checks/overlap.h"

#include <algorithm>

namespace lockstep::vgpu {
namespace {

constexpr size_t kMostInFlight = 16;

}  // namespace

void begin_overlap(LaunchChecks& checks, const Queue& queue, bool can_start_early) {
  LaunchOverlap& overlap = checks.overlap;
  if (can_start_early) {
    overlap.leaves = queue.leaves;
    overlap.ahead = queue.ahead;
  }
  auto& ahead = overlap.ahead.kernels;
  std::erase_if(ahead, [&](const auto& kernel) { return kernel->end <= queue.ahead.ended.of(kernel->stream); });
  std::ranges::sort(ahead, {}, &Predecessor::start);
  ahead.erase(std::unique(ahead.begin(), ahead.end()), ahead.end());

  Predecessor& own = *checks.own;
  own.stream = queue.stream;
  own.device = queue.device;
  own.start = checks.timeline.start();
  own.after = ahead.empty() ? queue.clock : queue.ahead.ended;
  for (const auto& kernel : ahead) own.starts_ahead.push_back(kernel->start);
  overlap.may_share_flags = checks.pauses != nullptr;
  checks.pauses != nullptr ? checks.flags.keep(checks.own) : checks.flags.forget_old_kernels(checks.timeline);
  checks.graph.set_launch(own.start);
  if (checks.pauses != nullptr) return;
  own.node_before = checks.graph.newest();
  overlap.ordered_until = std::min(checks.timeline.floor(), ahead.empty() ? own.start : ahead.front()->start) - 1;
  overlap.may_share_flags = (!ahead.empty() || checks.timeline.floor() < own.start) && checks.flags.has_had_kernels();
}

void leave_in_flight(LaunchChecks& checks) {
  LaunchOverlap& overlap = checks.overlap;
  Predecessor& own = *checks.own;
  own.end = checks.timeline.now();
  if (checks.pauses != nullptr) return;
  own.relies_since = overlap.reliance.since;
  own.last_node = checks.graph.newest();
  if (!own.flags.empty() || own.learnt != SyncGraph::kNothing || own.published != SyncGraph::kNothing) {
    checks.flags.keep(checks.own);
  } else {
    checks.graph.forget_after(own.node_before);
    own.order = {};
    own.async = {};
  }
  if (overlap.leaves == nullptr) return;
  const bool passes_them_on =
      !overlap.ahead.kernels.empty() &&
      std::ranges::none_of(overlap.waits_before_trigger, [](const auto& block) { return block.second; });
  *overlap.leaves = passes_them_on ? std::move(overlap.ahead) : InFlight{.ended = checks.timeline.clock()};
  auto& kernels = overlap.leaves->kernels;
  kernels.push_back(checks.own);
  if (kernels.size() > kMostInFlight) kernels.erase(kernels.begin(), kernels.end() - kMostInFlight);
}

}  // namespace lockstep::vgpu
