#include "gpu/virtual/checks/shared_flags.h"

#include <algorithm>
#include <utility>

#include "gpu/virtual/checks/contests.h"
#include "gpu/virtual/checks/earlier_kernels.h"
#include "gpu/virtual/checks/flags.h"
#include "gpu/virtual/checks/ordering.h"

namespace lockstep::vgpu {
namespace {

// Of one launch. Blocks that begin after the first bound see the last values, and all do after the second.
constexpr uint64_t kStepsForNewBlocks = 1 << 15, kMostSteps = 1 << 19;
constexpr uint64_t kNodesOfAStep = 64;
// The value that has ended one wait must still be there for the next.
constexpr uint64_t kReadsOfAValue = 4;

bool has_made(const Predecessor& kernel, const FlagTrail::Change& change) {
  const Time time = stamps::time(change.write);
  return time >= kernel.start && time <= kernel.end;
}

SharedFlag retrace(LaunchChecks& checks, Address address, const FlagTrail& trail) {
  SyncGraph& graph = checks.order.graph;
  SharedFlag flag;
  SyncGraph::Node& known = flag.known_with_last;
  auto change = trail.changes.begin();
  for (const Predecessor* kernel : checks.overlap.kernels) {
    if (!kernel->order) continue;
    for (; change != trail.changes.end() && stamps::time(change->write) < kernel->start; ++change) flag.earlier.clear();
    const bool is_ahead = checks.timeline.is_ordered(kernel->end);
    const auto with_start = [&](SyncGraph::Node node) {
      return is_ahead ? node : graph.release(all_before(*kernel, kernel->start + 1), node);
    };
    for (const auto first = change; change != trail.changes.end() && has_made(*kernel, *change); ++change) {
      flag.earlier.push_back({*change, kernel, known});
      if (is_ahead && !change->follows_trigger) flag.earlier.clear();
      flag.is_lock |= change->gives_back;
      known = graph.join(change == first ? with_start(known) : known, adopt(checks, *kernel, change->released));
      known = graph.release(store_itself(change->block, change->write, kernel->start), known);
    }
    const auto raised = kernel->order->flags.find({address, LaunchOrder::Flag::kDevice});
    if (raised == kernel->order->flags.end()) continue;
    const SyncGraph::Node released = with_start(adopt(checks, *kernel, raised->second.released));
    flag.released = graph.join(flag.released, released);
    if (kernel->start <= trail.last_unkept) known = graph.join(known, released);
  }
  const bool is_own = change == trail.changes.end() || stamps::time(change->write) >= checks.timeline.start();
  if (!is_own) flag.earlier.clear();
  flag.last = change == trail.changes.end() ? trail.value : change->before;
  flag.released = graph.join(flag.released, known);
  return flag;
}

// `red` reads nothing, so it counts as changing every value.
bool would_change(const Instruction& instruction, const Update& update, int lane, uint64_t value) {
  return update && (instruction.outputs.empty() || update(lane, value) != value);
}

// One lane's read of a flag.
class FlagRead {
 public:
  FlagRead(CheckedWarp& warp, const Instruction& instruction, const Target& target, int lane, const FlagTrail& trail,
           const SharedFlag& flag, const Update& update)
      : warp_(warp),
        checks_(warp.checks()),
        instruction_(instruction),
        target_(target),
        lane_(lane),
        address_(target.address(lane)),
        value_(value_at(target, lane)),
        trail_(trail),
        flag_(flag),
        update_(update),
        fits_(trail.size == target.footprint->size && instruction.access.elements == 1),
        count_(fits_ ? flag.earlier.size() : 0),
        view_(warp.block_order().views[{address_, warp.thread(lane)}]) {}

  // Gives an earlier value, if that is what it reads.
  std::optional<uint64_t> run(bool has_steps) {
    // A compare-and-swap that has failed tries again with what it found.
    if (view_.has_contested && !is_at_end() && changes(value_)) {
      contest();
      return std::nullopt;
    }
    skip_what_is_known(has_steps);
    const bool lags = has_steps && may_lag();
    if (lags) {
      if (view_.reads >= kReadsOfAValue && !changes(value_in_view())) {
        checks_.overlap.steps += view_.reads;
        move_to(view_.at + 1);
      }
    } else {
      // What memory holds says no more than it did when it was first there.
      while (!is_at_end() && !changes(value_in_view()) && !(has_steps && value_in_view() == value_))
        move_to(view_.at + 1);
    }
    if (is_tested() || !changes(value_)) observe();
    view_.has_contested = !is_at_end() && changes(value_in_view());
    if (view_.has_contested) contest();
    view_.is_current = !lags || is_at_end() || view_.has_contested;
    return view_.is_current ? std::nullopt : std::optional(value_in_view());
  }

 private:
  bool is_at_end() const { return view_.at >= count_; }
  uint64_t value_in_view() const { return flag_.earlier[view_.at].change.before; }
  bool is_tested() const { return instruction_.access.use != ValueUse::data; }
  bool changes(uint64_t value) const { return would_change(instruction_, update_, lane_, value); }

  void move_to(size_t at) {
    view_.at = at;
    view_.reads = 0;
  }

  void observe() {
    if (is_at_end()) warp_.order().waits_for_value |= lane_bit(lane_);
    if (view_.reads++ == 0) {
      const SyncGraph::Node with_last = fits_ ? flag_.known_with_last : flag_.released;
      const SyncGraph::Node known = is_at_end() ? with_last : flag_.earlier[view_.at].known;
      observe_from_afar(warp_, lane_, known);
      tell_later_kernels(known);
    }
    view_.known = warp_.order().known[lane_];
  }

  // What it has seen only because it could not be given less must not order them.
  void tell_later_kernels(SyncGraph::Node known) const {
    Predecessor& own = checks_.overlap.own;
    if (checks_.overlap.sees_last_values || (count_ != 0 && !is_as_others_left_it())) {
      own.saw_last_values = true;
    } else {
      own.learnt = checks_.order.graph.join(own.learnt, known);
    }
  }

  // With no steps left, it asks only whether a write comes after all of the changes.
  void skip_what_is_known(bool has_steps) {
    SyncGraph& graph = checks_.order.graph;
    const SyncGraph::Node known = graph.inherited(warp_.order().known[lane_]);
    if (is_at_end() || (view_.reads != 0 && graph.inherited(view_.known) == known)) return;
    const SyncGraph::Node nodes[] = {known, published(checks_)};
    if (std::ranges::max(nodes) == SyncGraph::kNothing || (!has_steps && !changes(value_))) return;
    const uint64_t searched = graph.searched();
    const size_t least = has_steps ? view_.at : count_ - 1;
    size_t end = count_;
    const auto covers = [&](SyncGraph::Node node) {
      const SharedFlag::Value& value = flag_.earlier[end - 1];
      return covers_access(graph, node, *value.kernel, {value.change.block, value.change.write});
    };
    while (end > least && std::ranges::none_of(nodes, covers)) --end;
    if (end > least) move_to(end);
    checks_.overlap.steps += count_ - end + (graph.searched() - searched) / kNodesOfAStep;
  }

  bool is_as_others_left_it() const {
    if (trail_.changes.empty() || value_ != flag_.last) return false;
    const Time last = stamps::time(trail_.changes.back().write);
    if (last >= checks_.timeline.start()) return false;
    bool is_written = false, is_overwritten = false;  // an allocation may have taken another's place
    target_.region->history->find_writes(target_.footprint->offset(lane_), trail_.size,
                                         flag_.earlier.front().kernel->start, [&](Stamp write, size_t) {
                                           is_written = true;
                                           is_overwritten |= !stamps::is_strong(write) && stamps::time(write) > last;
                                         });
    return is_written && !is_overwritten;
  }

  // What one block learns from another stream holds for the kernels after it, so there all blocks must lag.
  bool may_lag() const {
    const LaunchOverlap& overlap = checks_.overlap;
    if (is_at_end() || view_.is_current || overlap.sees_last_values) return false;
    const bool is_ahead = checks_.timeline.is_ordered(flag_.earlier.front().kernel->end);
    return (overlap.seed + (is_ahead ? warp_.block_order().number : 0)) % 4 != 0 && is_as_others_left_it();
  }

  bool is_new_value() const {
    return std::none_of(
        flag_.earlier.begin() + static_cast<ptrdiff_t>(view_.at), flag_.earlier.end(),
        [&](const auto& earlier) { return earlier.change.before == value_ && !earlier.change.is_idle; });
  }

  // It would have changed the value in view.
  void contest() {
    const bool resets_counter = !is_tested() && has_last_ticket(warp_, address_);
    if (changes(value_) && !resets_counter) supersede_tickets(checks_, address_);
    if (!is_tested()) return;
    checks_.overlap.sees_last_values = checks_.overlap.own.saw_last_values = true;
    const auto add = [&](Contest::Kind kind) { add_contest(warp_, lane_, kind, address_); };
    const bool is_lock = flag_.is_lock && !changes(update_(lane_, value_));
    if (is_lock && changes(value_)) return add(Contest::Kind::lock);
    const bool finds_lock_taken = is_lock && value_ != flag_.last;
    if (instruction_.access.use == ValueUse::polled && !finds_lock_taken) {  // a wait, with this as its first look
      move_to(count_);
      return observe();
    }
    if (!changes(value_)) {
      if (is_new_value() && value_ == flag_.last) add(Contest::Kind::defeat);
      return;
    }
    if (is_new_value()) add(Contest::Kind::ticket);
    if (static_cast<AtomicKind>(instruction_.mode) != AtomicKind::update) add(Contest::Kind::swap);
  }

  CheckedWarp& warp_;
  LaunchChecks& checks_;
  const Instruction& instruction_;
  const Target& target_;
  const int lane_;
  const Address address_;
  const uint64_t value_;  // in memory
  const FlagTrail& trail_;
  const SharedFlag& flag_;
  const Update& update_;
  const bool fits_;
  const size_t count_;  // of the earlier values
  FlagView& view_;
};

}  // namespace

EarlierValues read_shared_flags(CheckedWarp& warp, const Instruction& instruction, const Target& target,
                                const Update& update) {
  LaunchChecks& checks = warp.checks();
  const MemoryAccess& access = instruction.access;
  EarlierValues earlier;
  LaneMask& waits = warp.order().waits_for_value;
  waits = 0;
  if (target.shared != nullptr || target.region == nullptr || !target.region->history ||
      access.scope != Scope::device || (!update && is_volatile_data(access, target))) {
    return earlier;
  }
  if (!update && access.use >= ValueUse::awaited) waits = target.footprint->lanes;
  const bool has_steps = checks.overlap.steps < (warp.block_order().has_steps ? kMostSteps : kStepsForNewBlocks);
  warp.block_order().has_steps = has_steps;
  for (const int lane : EachLane(checks.trails.is_empty() ? 0 : target.footprint->lanes)) {
    const Address address = target.address(lane);
    const FlagTrail* trail = checks.trails.find(address);
    if (trail == nullptr) continue;
    const bool only_counts =
        access.use == ValueUse::data && would_change(instruction, update, lane, value_at(target, lane));
    if (only_counts && !has_given_tickets(checks.overlap, address)) continue;
    const auto [flag, is_new] = checks.overlap.flags.try_emplace(address);
    if (is_new) flag->second = retrace(checks, address, *trail);
    if (flag->second.released == SyncGraph::kNothing) continue;
    if (const auto read = FlagRead(warp, instruction, target, lane, *trail, flag->second, update).run(has_steps)) {
      earlier.lanes |= lane_bit(lane);
      earlier.values[lane] = *read;
    }
  }
  waits &= ~earlier.lanes;
  return earlier;
}

}  // namespace lockstep::vgpu
