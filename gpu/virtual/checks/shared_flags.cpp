#include "gpu/virtual/checks/shared_flags.h"

#include <algorithm>
#include <utility>

#include "gpu/virtual/checks/earlier_kernels.h"
#include "gpu/virtual/checks/flags.h"
#include "gpu/virtual/checks/ordering.h"

namespace lockstep::vgpu {
namespace {

// Of one launch through earlier values. After that its threads see the last.
constexpr uint64_t kMostSteps = 1 << 19, kNodesOfAStep = 64;
// The value that has ended one wait must still be there for the next.
constexpr uint64_t kReadsOfAValue = 4;

bool has_made(const Predecessor& kernel, const FlagTrail::Change& change) {
  const Time time = stamps::time(change.write);
  return time >= kernel.start && time <= kernel.end;
}

SharedFlag retrace(LaunchChecks& checks, Address address, const FlagTrail& trail) {
  SyncGraph& graph = checks.order.graph;
  SharedFlag flag;
  auto change = trail.changes.begin();
  for (const Predecessor* kernel : checks.overlap.kernels) {
    if (!kernel->order) continue;
    for (; change != trail.changes.end() && stamps::time(change->write) < kernel->start; ++change) flag.earlier.clear();
    const auto raised = kernel->order->flags.find({address, LaunchOrder::Flag::kDevice});
    const bool is_ahead = checks.timeline.is_ordered(kernel->end);
    bool has_begun = is_ahead;
    const auto begin = [&] {
      if (!std::exchange(has_begun, true))
        flag.released = graph.release(all_before(*kernel, kernel->start + 1), flag.released);
    };
    for (; change != trail.changes.end() && has_made(*kernel, *change); ++change) {
      flag.earlier.push_back({*change, kernel, graph.join(flag.released, adopt(checks, *kernel, change->released))});
      if (is_ahead && !change->follows_trigger) flag.earlier.clear();
      begin();
      flag.released = graph.release(store_itself(change->block, change->write, kernel->start), flag.released);
    }
    if (raised == kernel->order->flags.end()) continue;
    begin();
    flag.released = graph.join(flag.released, adopt(checks, *kernel, raised->second.released));
  }
  const bool is_own = change == trail.changes.end() || stamps::time(change->write) >= checks.timeline.start();
  if (!is_own) flag.earlier.clear();
  flag.last = change == trail.changes.end() ? trail.value : change->before;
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
           const SharedFlag& flag, const WouldChange& would_change)
      : warp_(warp),
        checks_(warp.checks()),
        instruction_(instruction),
        target_(target),
        lane_(lane),
        address_(target.address(lane)),
        value_(value_at(target, lane)),
        trail_(trail),
        flag_(flag),
        would_change_(would_change) {}

  void run(bool has_steps_left, EarlierValues& earlier) const {
    const bool fits = trail_.size == target_.footprint->size && instruction_.access.elements == 1;
    const size_t count = fits ? flag_.earlier.size() : 0;
    FlagView fresh;
    FlagView& view = count != 0 && has_steps_left ? warp_.block_order().views[{address_, warp_.thread(lane_)}] : fresh;
    const uint64_t searched = checks_.order.graph.searched();
    if (has_steps_left) skip_what_is_known(view, count);
    checks_.overlap.steps += (checks_.order.graph.searched() - searched) / kNodesOfAStep;
    const bool lags = has_steps_left && view.at < count && !view.is_current && may_lag();
    const auto ends_search = [&](size_t at) {
      if (changes(value(at))) return true;
      return lags ? at > view.at || view.reads < kReadsOfAValue : has_steps_left && value(at) == value_;
    };
    // A compare-and-swap that has failed tries again with what it found.
    const bool retries = view.has_contested && view.at < count && changes(value_);
    size_t at = view.at;
    while (at < count && !retries && !ends_search(at)) ++at;
    const bool contests = retries || (at < count && changes(value(at)));
    const bool sees_earlier = lags && at < count && !contests;

    if (is_tested() || !changes(value_)) {
      observe_from_afar(warp_, lane_, at < count ? flag_.earlier[at].known : flag_.released);
      if (at == count) warp_.order().waits_for_value |= lane_bit(lane_);
    }
    if (contests) contest(at);
    if (sees_earlier) {
      earlier.lanes |= lane_bit(lane_);
      earlier.values[lane_] = value(at);
    }
    view = {at, at == view.at ? view.reads + 1 : 1, warp_.order().known[lane_], !sees_earlier, contests};
    if (count != 0) ++checks_.overlap.steps;
  }

 private:
  uint64_t value(size_t at) const { return flag_.earlier[at].change.before; }
  bool is_tested() const { return instruction_.access.use != ValueUse::data; }
  bool changes(uint64_t value) const { return would_change_ && would_change_(lane_, value); }

  void skip_what_is_known(FlagView& view, size_t count) const {
    const SyncGraph::Node known = warp_.order().known[lane_];
    if (view.reads != 0 && view.known == known) return;
    SyncGraph& graph = checks_.order.graph;
    const SyncGraph::Node nodes[] = {graph.inherited(known), published(checks_)};
    if (nodes[0] == SyncGraph::kNothing && nodes[1] == SyncGraph::kNothing) return;
    for (size_t end = count; end > view.at; --end, ++checks_.overlap.steps) {
      const SharedFlag::Value& value = flag_.earlier[end - 1];
      const auto covers = [&](SyncGraph::Node node) {
        return covers_whole(graph, node, *value.kernel) ||
               covers_end(graph, node, *value.kernel, {value.change.block, value.change.write});
      };
      if (std::ranges::none_of(nodes, covers)) continue;
      view.at = end;
      view.reads = 0;
      return;
    }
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
    return (checks_.overlap.seed + warp_.block_order().number) % 4 != 0 && is_as_others_left_it();
  }

  // It would have changed the earlier value with that index.
  void contest(size_t at) const {
    while (at < flag_.earlier.size() && value(at) != value_) ++at;
    const bool is_new_value = at == flag_.earlier.size();
    if (!changes(value_)) {
      if (is_tested() && is_new_value && value_ == flag_.last) add({Contest::Kind::defeat, address_});
      return;
    }
    if (!is_tested() && last_ticket_of_block(warp_, address_) != nullptr) return;  // it resets the counter
    supersede_tickets();
    if (!is_tested()) return;
    if (!is_new_value) return add({Contest::Kind::lock, address_, value_});
    checks_.overlap.own.tickets[address_] = {warp_.block_order().number};
    add({Contest::Kind::ticket, address_});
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
  const WouldChange& would_change_;
};

bool is_held_by_block(const CheckedWarp& warp, const Contest& lock) {
  const FlagTrail& trail = *warp.checks().trails.find(lock.flag);
  if (trail.value == lock.free_value) return false;
  if (trail.changes.empty()) return true;  // too many have had it to tell
  const FlagTrail::Change& last = trail.changes.back();
  return stamps::time(last.write) >= warp.checks().timeline.start() && last.block == warp.block_order().number;
}

bool was_held_by(const EarlierAccess& access, const Contest& lock, const SharedFlag& flag) {
  const auto next = std::ranges::partition_point(flag.earlier, [&](const SharedFlag::Value& value) {
    return stamps::time(value.change.write) < stamps::time(access.end.stamp);
  });
  return next != flag.earlier.begin() && next[-1].kernel == &access.kernel &&
         next[-1].change.block == access.end.block &&
         (next != flag.earlier.end() ? next->change.before : flag.last) != lock.free_value;
}

}  // namespace

EarlierValues read_shared_flags(CheckedWarp& warp, const Instruction& instruction, const Target& target,
                                const WouldChange& would_change) {
  LaunchChecks& checks = warp.checks();
  const MemoryAccess& access = instruction.access;
  EarlierValues earlier;
  LaneMask& waits = warp.order().waits_for_value;
  waits = 0;
  if (target.shared != nullptr || target.region == nullptr || !target.region->history ||
      access.scope != Scope::device || (!would_change && is_volatile_data(access, target))) {
    return earlier;
  }
  if (!would_change && access.use == ValueUse::awaited) waits = target.footprint->lanes;
  const bool has_steps_left = checks.overlap.steps < kMostSteps;
  for (const int lane : EachLane(checks.trails.is_empty() ? 0 : target.footprint->lanes)) {
    const Address address = target.address(lane);
    const FlagTrail* trail = checks.trails.find(address);
    if (trail == nullptr) continue;
    const bool only_counts = would_change && access.use == ValueUse::data && would_change(lane, value_at(target, lane));
    if (only_counts && !has_given_tickets(checks.overlap, address)) continue;
    const auto [flag, is_new] = checks.overlap.flags.try_emplace(address);
    if (is_new) flag->second = retrace(checks, address, *trail);
    if (flag->second.released == SyncGraph::kNothing) continue;
    FlagRead(warp, instruction, target, lane, *trail, flag->second, would_change).run(has_steps_left, earlier);
  }
  waits &= ~earlier.lanes;
  return earlier;
}

bool is_ordered_by_contest(CheckedWarp& warp, const Instruction& instruction, Address address,
                           const EarlierAccess& earlier, const LaunchFindings::Key& key,
                           const std::function<Finding()>& describe) {
  if (instruction.access.cache == Cache::read_only) return false;
  SyncGraph& graph = warp.checks().order.graph;
  const std::vector<Contest>& contests = warp.block_order().contests;
  for (auto contest = contests.rbegin(); contest != contests.rend(); ++contest) {
    const SharedFlag& flag = warp.checks().overlap.flags.at(contest->flag);
    const auto is_released = [&] {
      return covers_end(graph, flag.released, earlier.kernel, earlier.end) ||
             covers_whole(graph, flag.released, earlier.kernel);
    };
    if (contest->kind == Contest::Kind::lock) {
      const bool is_held = is_held_by_block(warp, *contest);
      if (is_held && address == contest->flag) return true;  // it gives the lock back
      const bool excludes = is_held && was_held_by(earlier, *contest, flag);
      if ((excludes || instruction.access.depends_on_load) && is_released()) return true;
    } else if (instruction.access.depends_on_atomic) {
      Predecessor::Ticket* ticket = last_ticket_of_block(warp, contest->flag);
      if ((contest->kind == Contest::Kind::ticket && ticket == nullptr) || !is_released()) continue;
      if (ticket != nullptr && !ticket->race) ticket->race = {key, describe()};
      return true;
    }
  }
  return false;
}

void pass_on_ticket(CheckedWarp& warp, const Instruction& write, const Target& target) {
  if (!write.access.depends_on_atomic || target.shared != nullptr) return;
  LaunchChecks& checks = warp.checks();
  const std::vector<Contest>& contests = warp.block_order().contests;
  for (const int lane : EachLane(target.footprint->lanes)) {
    const Address address = target.address(lane);
    const auto won = std::find_if(contests.rbegin(), contests.rend(), [&](auto& each) { return each.flag != address; });
    const auto raised = checks.order.flags.find({address, LaunchOrder::Flag::kDevice});
    if (won == contests.rend() || raised == checks.order.flags.end() || !last_ticket_of_block(warp, won->flag))
      continue;
    raised->second.released =
        checks.order.graph.join(raised->second.released, checks.overlap.flags.at(won->flag).released);
  }
}

}  // namespace lockstep::vgpu
