#include "gpu/virtual/machine/recent_operations.h"

#include <algorithm>

#include "gpu/virtual/machine/rerun.h"

namespace lockstep::vgpu {
namespace {

constexpr size_t kMostOperations = 1024;
constexpr uint64_t kFirstOrders = 2, kOrders = 129;
// Times a launch's work. That is ample for a chain in which each is rerun with two others.
constexpr uint64_t kEarnedForFirstOrders = 16;

// After the first, in which the last operation leads throughout, the two sides take turns to lead at the start. The
// lead changes near either end of the leader's accesses, and then at all the others, or at some that the seed picks.
std::optional<RerunOrder> order_number(uint64_t number, const RerunCost& first, uint64_t seed) {
  constexpr uint64_t kNearTheEnds = 8;
  const bool last_leads = number % 2 == 0;
  const uint64_t draw = mixed(seed, number), turn = (number + 1) / 2;
  const uint64_t accesses = last_leads ? first.accesses_of_last : first.accesses_of_others;
  if (number == 0) return RerunOrder{last_leads, 0, draw};
  if (turn >= accesses) return std::nullopt;
  if (turn > kNearTheEnds && accesses > kOrders / 2) return RerunOrder{last_leads, 1 + draw % accesses, draw};
  return RerunOrder{last_leads, turn % 2 != 0 ? (turn + 1) / 2 : accesses - turn / 2, draw};
}

}  // namespace

bool RecentOperations::make_room(const Queue& queue, const Program* program) {
  if (!has_fences_) return false;
  const auto is_over = [&](const RecentOperation& operation) {
    return operation.end <= queue.clock.of(operation.entry.stream);
  };
  const bool is_early = machine_.can_overlap() && !queue.ahead.kernels.empty();
  if (machine_.past.is_full() || (!queue.has_company && !is_early && std::ranges::all_of(operations_, is_over)))
    clear();
  const bool may_be_overtaken = program != nullptr && program->has_trigger && machine_.can_overlap();
  if (machine_.sample || !machine_.findings.checks().has(FindingKind::stream_race) ||
      (operations_.empty() && !queue.has_company && !may_be_overtaken)) {
    clear();
    return false;
  }
  while (operations_.size() >= kMostOperations || (operations_.size() > 1 && machine_.past.is_half_full()))
    drop_oldest();
  machine_.past.set_time(machine_.timeline.now() + 1);
  return true;
}

RecentOperation& RecentOperations::add(const Queue& queue) {
  const Timeline::Entry& entry = machine_.timeline.current();
  return operations_.emplace_back(
      RecentOperation{.entry = entry, .end = entry.start, .after = queue.clock, .device = queue.device});
}

void RecentOperations::drop_oldest() {
  operations_.pop_front();
  machine_.past.forget_before(operations_.front().entry.start);
}

void RecentOperations::settle(Reliance reliance) {
  RecentOperation& last = operations_.back();
  for_first_orders_.earn(kEarnedForFirstOrders * (last.work + kWorkOfAStart));
  for_more_orders_.earn(last.work);
  last.shared_flags = std::move(reliance.flags);
  if (reliance.is_empty() || machine_.past.is_full()) return;
  bool is_new = false;
  for (const auto& sites : reliance.sites)
    is_new |= known_reliances_.insert(std::tuple_cat(std::tuple(last.program), sites)).second;
  const auto is_older = [&](const RecentOperation& operation) {
    return operation.entry.start < std::min(reliance.since, reliance.further_since);
  };
  rerun(std::ranges::partition_point(operations_, is_older) - operations_.begin(), is_new);
}

// Accesses that meet for the first time have an allowance of their own, and get the first orders whatever those cost.
void RecentOperations::rerun(size_t first, bool is_new) {
  if (first + 1 >= operations_.size() || (!is_new && for_first_orders_.is_spent())) return;
  Allowance own;
  std::vector<const RecentOperation*> operations;
  for (size_t index = first; index < operations_.size(); ++index) operations.push_back(&operations_[index]);
  const uint64_t seed = mixed(machine_.settings.seed, operations_.back().number);
  RerunCost first_cost{};
  for (uint64_t number = 0; number < kOrders; ++number) {
    Allowance& allowance = is_new ? own : number < kFirstOrders ? for_first_orders_ : for_more_orders_;
    if (number >= kFirstOrders && allowance.is_spent()) break;
    const auto order = order_number(number, first_cost, seed);
    if (!order) continue;
    const RerunCost cost = run_again(machine_, operations, *order);
    if (number == 0) first_cost = cost;
    allowance.spend(cost.work);
  }
}

void RecentOperations::before_write(const Region& region, size_t offset, size_t length) {
  if (operations_.empty()) return;
  machine_.past.set_time(machine_.timeline.now() + 1);
  machine_.past.save(region, offset, length);
}

void RecentOperations::before_free(const Region& region) {
  if (operations_.empty()) return;
  if (region.info.kind == MemoryKind::registered) return machine_.past.give_up();  // its address names nothing now
  machine_.past.save_before_free(region);
}

void RecentOperations::clear() {
  if (operations_.empty()) return;
  operations_.clear();
  machine_.past = {};
}

void RecentOperations::restart() {
  clear();
  known_reliances_.clear();
  for_first_orders_ = for_more_orders_ = {};
}

}  // namespace lockstep::vgpu
