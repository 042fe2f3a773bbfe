#include "gpu/virtual/checks/contests.h"

#include <algorithm>

#include "gpu/virtual/checks/caches.h"
#include "gpu/virtual/checks/earlier_kernels.h"
#include "gpu/virtual/checks/ordering.h"

namespace lockstep::vgpu {
namespace {

constexpr uint64_t kOutcomes = kAllBlocks - 1;  // the block of Contest::outcome
constexpr size_t kMostContests = size_t{4} * limits::kThreadsPerBlock;

// Null if another block has taken one since.
Predecessor::Ticket* last_ticket_of_block(const CheckedWarp& warp, Address counter) {
  auto& tickets = warp.checks().overlap.own.tickets;
  const auto ticket = tickets.find(counter);
  return ticket != tickets.end() && ticket->second.block == warp.block_order().number ? &ticket->second : nullptr;
}

bool is_held(const BlockOrder& block, const Contest& contest) {
  return contest.kind == Contest::Kind::lock && block.holds.contains(contest.flag);
}

bool was_held_by(const EarlierAccess& access, const SharedFlag& lock) {
  auto next = std::ranges::partition_point(lock.earlier, [&](const SharedFlag::Value& value) {
    return stamps::time(value.change.write) < stamps::time(access.end.stamp);
  });
  for (; next != lock.earlier.begin() && next[-1].kernel == &access.kernel; --next) {
    if (next[-1].change.block == access.end.block) return next[-1].change.is_held;
  }
  return false;
}

// Keeps the locks that are held, and each thread's latest.
void forget_old_contests(BlockOrder& block) {
  std::array<uint32_t, limits::kThreadsPerBlock> left{};
  for (const Contest& contest : block.contests) ++left[stamps::thread(contest.outcome)];
  const uint32_t kept = kMostContests / 2 / (block.warps.size() * kWarpSize);
  std::erase_if(block.contests, [&](const Contest& contest) {
    return left[stamps::thread(contest.outcome)]-- > kept && !is_held(block, contest);
  });
}

// Leaves aside whether the flag has released the earlier access.
bool could_order(const CheckedWarp& warp, const Contest& contest, const Instruction& instruction,
                 const EarlierAccess& earlier) {
  const BlockOrder& block = warp.block_order();
  const MemoryAccess& access = instruction.access;
  switch (contest.kind) {
    case Contest::Kind::ticket:
      return access.depends_on_atomic && has_last_ticket(warp, contest.flag);
    case Contest::Kind::defeat:
      return access.depends_on_atomic;
    case Contest::Kind::swap:
      return access.is_placed_by_atomic;
    case Contest::Kind::lock:
      return (access.depends_on_loads & block.loads_under_lock) != 0 ||
             (is_held(block, contest) && was_held_by(earlier, warp.checks().overlap.flags.at(contest.flag)));
  }
  return false;
}

}  // namespace

void add_contest(CheckedWarp& warp, int lane, Contest::Kind kind, Address flag) {
  LaunchChecks& checks = warp.checks();
  std::vector<Contest>& contests = warp.block_order().contests;
  if (!contests.empty() && contests.size() % kMostContests == 0) forget_old_contests(warp.block_order());
  const Stamp outcome = stamps::make(checks.timeline.tick(), kNoSite, AccessKind::write, warp.thread(lane));
  contests.push_back({kind, flag, outcome});
  observe_from_afar(warp, lane, checks.order.graph.release(store_itself(kOutcomes, outcome, 0), SyncGraph::kNothing));
  if (kind == Contest::Kind::ticket) checks.overlap.own.tickets[flag] = {warp.block_order().number};
}

bool has_given_tickets(const LaunchOverlap& overlap, Address counter) {
  return overlap.own.tickets.contains(counter) || std::ranges::any_of(overlap.kernels, [&](const Predecessor* kernel) {
           return kernel->tickets.contains(counter);
         });
}

bool has_last_ticket(const CheckedWarp& warp, Address counter) {
  return last_ticket_of_block(warp, counter) != nullptr;
}

void supersede_tickets(LaunchChecks& checks, Address counter) {
  const auto supersede = [&](Predecessor& kernel) {
    const auto ticket = kernel.tickets.extract(counter);
    if (!ticket || !ticket.mapped().race) return;
    checks.findings.add(ticket.mapped().race->first, [&] { return ticket.mapped().race->second; });
  };
  for (Predecessor* kernel : checks.overlap.kernels) supersede(*kernel);
  supersede(checks.overlap.own);
}

std::optional<RaceCause> judge_by_contests(CheckedWarp& warp, const Instruction& instruction, int lane, Address address,
                                           const EarlierAccess& earlier, const LaunchFindings::Key& key,
                                           const std::function<Finding()>& describe) {
  SyncGraph& graph = warp.checks().order.graph;
  const BlockOrder& block = warp.block_order();
  const bool are_strong = instruction.control == Control::poll && stamps::is_strong(earlier.end.stamp);
  for (auto contest = block.contests.rbegin(); contest != block.contests.rend(); ++contest) {
    if (are_strong && address == contest->flag && is_held(block, *contest)) return std::nullopt;  // both give it back
    if (!could_order(warp, *contest, instruction, earlier) ||
        !graph.covers(warp.order().known[lane], kOutcomes, contest->outcome)) {
      continue;
    }
    const SyncGraph::Node released = warp.checks().overlap.flags.at(contest->flag).released;
    if (!covers_access(graph, released, earlier.kernel, earlier.end)) continue;
    if (instruction.access.cache == Cache::read_only) return RaceCause::read_only_cache;
    if (contest->kind == Contest::Kind::ticket) {
      auto& race = last_ticket_of_block(warp, contest->flag)->race;
      if (!race) race = {key, describe()};
    }
    return missing_acquire(warp, instruction, lane, address, kOutcomes, contest->outcome);
  }
  return RaceCause::no_order;
}

void pass_on_ticket(CheckedWarp& warp, const Instruction& write, Address flag) {
  if (!write.access.depends_on_atomic) return;
  LaunchChecks& checks = warp.checks();
  const std::vector<Contest>& contests = warp.block_order().contests;
  const auto won = std::find_if(contests.rbegin(), contests.rend(), [&](auto& each) { return each.flag != flag; });
  const auto raised = checks.order.flags.find({flag, LaunchOrder::Flag::kDevice});
  if (won == contests.rend() || raised == checks.order.flags.end() || !has_last_ticket(warp, won->flag)) return;
  SyncGraph::Node& released = raised->second.released;
  released = checks.order.graph.join(released, checks.overlap.flags.at(won->flag).released);
}

void note_load_under_lock(BlockOrder& block, const Instruction& load) {
  const auto holds = [&](const Contest& contest) { return is_held(block, contest); };
  if (std::any_of(block.contests.rbegin(), block.contests.rend(), holds)) block.loads_under_lock |= load_bit(load);
}

}  // namespace lockstep::vgpu
