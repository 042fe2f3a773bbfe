#include "gpu/virtual/checks/shared_flags.h"

#include <algorithm>
#include <utility>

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

// Null if another block has taken one since.
Predecessor::Ticket* last_ticket_of_block(const CheckedWarp& warp, Address counter) {
  auto& tickets = warp.checks().overlap.own.tickets;
  const auto ticket = tickets.find(counter);
  return ticket != tickets.end() && ticket->second.block == warp.block_order().number ? &ticket->second : nullptr;
}

bool has_given_tickets(const LaunchOverlap& overlap, Address counter) {
  return overlap.own.tickets.contains(counter) || std::ranges::any_of(overlap.kernels, [&](const Predecessor* kernel) {
           return kernel->tickets.contains(counter);
         });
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
    checks_.overlap.own.has_met_others = true;
    // A compare-and-swap that has failed tries again with what it found.
    if (view_.has_contested && changes(value_)) {
      contest();
      return std::nullopt;
    }
    skip_what_is_known(has_steps);
    const bool lags = has_steps && may_lag();
    if (lags) {
      if (view_.reads >= kReadsOfAValue && !changes(value_in_view())) move_to(view_.at + 1);
    } else {
      // What memory holds says no more than it did when it was first there.
      while (!is_at_end() && !changes(value_in_view()) && !(has_steps && value_in_view() == value_))
        move_to(view_.at + 1);
    }
    if (is_tested() || !changes(value_)) observe();
    view_.has_contested = !is_at_end() && changes(value_in_view());
    if (view_.has_contested) contest();
    view_.is_current = !lags || is_at_end() || view_.has_contested;
    if (view_.is_current) return std::nullopt;
    ++checks_.overlap.steps;
    return value_in_view();
  }

 private:
  bool is_at_end() const { return view_.at >= count_; }
  uint64_t value_in_view() const { return flag_.earlier[view_.at].change.before; }
  bool is_tested() const { return instruction_.access.use != ValueUse::data; }
  bool changes(uint64_t value) const {
    return update_ && (instruction_.outputs.empty() || update_(lane_, value) != value);
  }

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
      SyncGraph::Node& learnt = checks_.overlap.own.learnt;
      learnt = checks_.order.graph.join(learnt, known);
    }
    view_.known = warp_.order().known[lane_];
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
      return covers_whole(graph, node, *value.kernel) ||
             covers_end(graph, node, *value.kernel, {value.change.block, value.change.write});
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

  bool may_lag() const {
    const LaunchOverlap& overlap = checks_.overlap;
    return !is_at_end() && !view_.is_current && !overlap.sees_last_values &&
           (overlap.seed + warp_.block_order().number) % 4 != 0 && is_as_others_left_it();
  }

  // It would have changed the value in view.
  void contest() const {
    checks_.overlap.sees_last_values |= is_tested();
    const bool is_new_value =
        std::none_of(flag_.earlier.begin() + static_cast<ptrdiff_t>(view_.at), flag_.earlier.end(),
                     [&](const auto& earlier) { return earlier.change.before == value_; });
    if (!changes(value_)) {
      if (is_tested() && is_new_value && value_ == flag_.last) add({Contest::Kind::defeat, address_});
      return;
    }
    if (!is_tested() && last_ticket_of_block(warp_, address_) != nullptr) return;  // it resets the counter
    supersede_tickets();
    if (!is_tested()) return;
    const bool shuts_others_out = !changes(update_(lane_, value_));
    if (shuts_others_out && flag_.is_lock) {
      add({Contest::Kind::lock, address_});
    } else if (is_new_value) {
      checks_.overlap.own.tickets[address_] = {warp_.block_order().number};
      add({Contest::Kind::ticket, address_});
    }
  }

  void add(const Contest& contest) const {
    std::vector<Contest>& contests = warp_.block_order().contests;
    if (contests.empty() || contests.back() != contest) contests.push_back(contest);
  }

  void supersede_tickets() const {
    const auto supersede = [&](Predecessor& kernel) {
      const auto ticket = kernel.tickets.extract(address_);
      if (!ticket || !ticket.mapped().race) return;
      checks_.findings.add(ticket.mapped().race->first, [&] { return ticket.mapped().race->second; });
    };
    for (Predecessor* kernel : checks_.overlap.kernels) supersede(*kernel);
    supersede(checks_.overlap.own);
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

bool was_held_by(const EarlierAccess& access, const SharedFlag& lock) {
  auto next = std::ranges::partition_point(lock.earlier, [&](const SharedFlag::Value& value) {
    return stamps::time(value.change.write) < stamps::time(access.end.stamp);
  });
  for (; next != lock.earlier.begin() && next[-1].kernel == &access.kernel; --next) {
    if (next[-1].change.block == access.end.block) return next[-1].change.is_held;
  }
  return false;
}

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
  if (!update && access.use == ValueUse::awaited) waits = target.footprint->lanes;
  const bool has_steps = checks.overlap.steps < (warp.block_order().has_steps ? kMostSteps : kStepsForNewBlocks);
  warp.block_order().has_steps = has_steps;
  for (const int lane : EachLane(checks.trails.is_empty() ? 0 : target.footprint->lanes)) {
    const Address address = target.address(lane);
    const FlagTrail* trail = checks.trails.find(address);
    if (trail == nullptr) continue;
    const uint64_t value = value_at(target, lane);
    const bool only_counts =
        update && access.use == ValueUse::data && (instruction.outputs.empty() || update(lane, value) != value);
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

bool is_ordered_by_contest(CheckedWarp& warp, const Instruction& instruction, Address address,
                           const EarlierAccess& earlier, const LaunchFindings::Key& key,
                           const std::function<Finding()>& describe) {
  if (instruction.access.cache == Cache::read_only) return false;
  SyncGraph& graph = warp.checks().order.graph;
  const BlockOrder& block = warp.block_order();
  const std::vector<Contest>& contests = block.contests;
  for (auto contest = contests.rbegin(); contest != contests.rend(); ++contest) {
    const SharedFlag& flag = warp.checks().overlap.flags.at(contest->flag);
    const auto is_released = [&] {
      return covers_end(graph, flag.released, earlier.kernel, earlier.end) ||
             covers_whole(graph, flag.released, earlier.kernel);
    };
    if (contest->kind == Contest::Kind::lock) {
      const bool is_held = block.holds.contains(contest->flag);
      const bool are_strong = instruction.control == Control::poll && stamps::is_strong(earlier.end.stamp);
      if (is_held && are_strong && address == contest->flag) return true;  // both give the lock back
      const bool heeds_what_it_guards = (instruction.access.depends_on_loads & block.loads_under_lock) != 0;
      if ((heeds_what_it_guards || (is_held && was_held_by(earlier, flag))) && is_released()) return true;
    } else if (instruction.access.depends_on_atomic) {
      Predecessor::Ticket* ticket = last_ticket_of_block(warp, contest->flag);
      if ((contest->kind == Contest::Kind::ticket && ticket == nullptr) || !is_released()) continue;
      if (ticket != nullptr && !ticket->race) ticket->race = {key, describe()};
      return true;
    }
  }
  return false;
}

void pass_on_ticket(CheckedWarp& warp, const Instruction& write, Address flag) {
  if (!write.access.depends_on_atomic) return;
  LaunchChecks& checks = warp.checks();
  const std::vector<Contest>& contests = warp.block_order().contests;
  const auto won = std::find_if(contests.rbegin(), contests.rend(), [&](auto& each) { return each.flag != flag; });
  const auto raised = checks.order.flags.find({flag, LaunchOrder::Flag::kDevice});
  if (won == contests.rend() || raised == checks.order.flags.end() || !last_ticket_of_block(warp, won->flag)) return;
  SyncGraph::Node& released = raised->second.released;
  released = checks.order.graph.join(released, checks.overlap.flags.at(won->flag).released);
}

void note_load_under_lock(BlockOrder& block, const Instruction& load) {
  const auto is_held = [&](const Contest& each) {
    return each.kind == Contest::Kind::lock && block.holds.contains(each.flag);
  };
  if (std::any_of(block.contests.rbegin(), block.contests.rend(), is_held)) block.loads_under_lock |= load_bit(load);
}

}  // namespace lockstep::vgpu
