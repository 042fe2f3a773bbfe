#include "gpu/virtual/machine/recent_operations.h"

#include <algorithm>

#include "gpu/virtual/machine/rerun.h"

namespace lockstep::vgpu {
namespace {

constexpr size_t kMostOperations = 1024, kMostNeighbours = 16;
constexpr int kPatientOrders = 2;
// Times a launch's work. That is ample for a chain in which each is rerun with two others.
constexpr uint64_t kEarnedForFirstOrders = 16;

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
  drop_what_the_host_has_read(queue);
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
  machine_.past.forget_before(operations_.empty() ? stamps::kLastTime : operations_.front().entry.start);
}

// In another order a kernel might leave other values for the host, which might then do otherwise. For a copy, the rerun
// itself can tell.
void RecentOperations::drop_what_the_host_has_read(const Queue& queue) {
  if (!operations_.empty() && operations_.back().program != nullptr) {
    operations_.back().has_written_for_host = machine_.past.last_write_for_host() == operations_.back().entry.start;
  }
  size_t count = 0;
  for (size_t index = 0; index < operations_.size() && operations_[index].end <= queue.host_has_seen; ++index) {
    const RecentOperation& operation = operations_[index];
    if (operation.has_written_for_host && operation.end <= queue.clock.of(operation.entry.stream)) count = index + 1;
  }
  for (; count > 0; --count) drop_oldest();
}

void RecentOperations::settle(Reliance reliance) {
  RecentOperation& last = operations_.back();
  machine_.past.host.end_operation();
  for_first_orders_.earn(kEarnedForFirstOrders * (last.work + kWorkOfAStart));
  for_more_orders_.earn(last.work);
  last.shared_flags = std::move(reliance.flags);
  if (reliance.is_empty() || machine_.past.is_full()) return;
  bool is_new = false;
  for (const auto& sites : reliance.sites)
    is_new |= known_reliances_.insert(std::tuple_cat(std::tuple(last.program), sites)).second;
  const size_t first = first_from(std::min(reliance.since, reliance.further_since));
  rerun(first, is_new);
  if (!is_new) return;
  const size_t earlier = first_from(start_of_neighbours(first));
  if (earlier < first) rerun(earlier, true);
}

size_t RecentOperations::first_from(Time wanted) {
  const Time since = std::max(wanted, machine_.past.host.outdated_until(wanted) + 1);
  const auto is_older = [&](const RecentOperation& operation) { return operation.entry.start < since; };
  return std::ranges::partition_point(operations_, is_older) - operations_.begin();
}

// Just before `first` there may be more that the last launch overlaps. Later accesses may have hidden a race with
// those.
Time RecentOperations::start_of_neighbours(size_t first) const {
  const RecentOperation& last = operations_.back();
  Time start = last.entry.start;
  uint64_t work = 0;
  for (size_t index = first; index > 0 && first - index < kMostNeighbours; --index) {
    const RecentOperation& operation = operations_[index - 1];
    work += operation.work;
    if (work > last.work + Allowance::kFull / 2) break;
    if (operation.end > last.after.of(operation.entry.stream)) start = operation.entry.start;
  }
  return start;
}

// Accesses that meet for the first time have an allowance of their own, and get the first two orders whatever those
// cost.
void RecentOperations::rerun(size_t first, bool is_new) {
  if (first + 1 >= operations_.size() || (!is_new && for_first_orders_.is_spent())) return;
  Allowance own;
  std::vector<const RecentOperation*> operations;
  for (size_t index = first; index < operations_.size(); ++index) operations.push_back(&operations_[index]);
  const uint64_t seed = mixed(machine_.settings.seed, operations_.back().number);
  Allowance &for_first = is_new ? own : for_first_orders_, &for_more = is_new ? own : for_more_orders_;
  int patient_orders = kPatientOrders;
  const auto run = [&](RerunOrder order, Allowance& allowance) {
    const RerunSummary summary = run_again(machine_, operations, order);
    allowance.spend(summary.work);
    order.is_patient = summary.has_counted_tries && !for_more.is_spent() && patient_orders-- > 0;
    if (order.is_patient) for_more.spend(run_again(machine_, operations, order).work);
    return summary;
  };
  const std::vector<RerunOrder> orders = further_orders(run(first_order(seed), for_first), seed);
  for (size_t index = 0; index < orders.size() && (index == 0 || !for_more.is_spent()); ++index)
    run(orders[index], index == 0 ? for_first : for_more);
}

void RecentOperations::before_write(const Region& region, size_t offset, size_t length) {
  if (operations_.empty()) return;
  machine_.past.set_time(machine_.timeline.now() + 1);
  machine_.past.save(region, offset, length);
}

void RecentOperations::before_free(const Region& region) {
  machine_.past.host.before_free(region);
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
