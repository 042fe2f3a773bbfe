#include "gpu/virtual/checks/shared_flags.h"

#include <algorithm>
#include <utility>

#include "gpu/virtual/checks/earlier_kernels.h"
#include "gpu/virtual/checks/early_launch.h"

namespace lockstep::vgpu {
namespace {

constexpr size_t kMostKernels = 1024, kRecentKernels = 64, kKernelsWithLateReads = 32;
// Of all kernels together. A recent one that the current launch overlaps is far likelier to be needed.
constexpr size_t kMostKeptNodes = 1 << 18, kMostNodesInUse = 1 << 23;
constexpr size_t kMostTestedFlags = 1 << 16;  // of one launch, among those that have released nothing
constexpr SyncGraph::Node kLargestNodeNumber = 0xf0000000;

// Which of a kernel's fences goes with the access is not asked.
bool reaches_other_devices(const LaunchChecks& checks, const MemoryAccess& flag) {
  return checks.program.orders_for_system && (flag.includes_host || flag.is_volatile);
}

// A kernel that has written a flag has begun. Of what had to end before that, this gives what is news.
SyncGraph::Node known_at_start(LaunchChecks& checks, const Predecessor& kernel) {
  const auto [known, is_new] = checks.overlap.starts.try_emplace(kernel.start);
  if (!is_new) return known->second;
  known->second = still_of_use(checks, kernel, *kernel.at_start);
  for (StreamId stream = 0; stream < kernel.after.streams(); ++stream) {
    if (kernel.after.of(stream) > checks.own->after.of(stream))
      known->second = checks.graph.release(all_until(stream, kernel.after.of(stream)), known->second);
  }
  return known->second;
}

// The other kernel has done the same, so what it has released includes whatever of this launch's still counts.
SyncGraph::Node take_over(LaunchChecks& checks, const Predecessor& kernel, Address address) {
  const LaunchOrder::Flag flag{address, LaunchOrder::Flag::kDevice};
  SyncGraph::Node released = known_at_start(checks, kernel);
  if (const auto raised = kernel.order.flags.find(flag); raised != kernel.order.flags.end()) {
    released = checks.graph.join(released, still_of_use(checks, kernel, raised->second.released));
  }
  if (released != SyncGraph::kNothing) checks.order.flags[flag] = {.released = released, .block = kNoBlock};
  return released;
}

// One of the two acts on a value that the other writes. The kernels that the rival has relied on may have a say in
// that.
void note_rival(CheckedWarp& warp, const Instruction& instruction, int lane, Address flag, const Predecessor* rival) {
  LaunchChecks& checks = warp.checks();
  if (rival == nullptr || rival == checks.own.get() || !may_be_running(warp, lane, *rival)) return;
  rely_on_order(checks, warp.site(instruction), rival->start, kNoSite);
  Reliance& reliance = checks.overlap.reliance;
  reliance.further_since = std::min(reliance.further_since, rival->relies_since);
  reliance.flags.insert(flag);
}

}  // namespace

SharedFlags::LastUse SharedFlags::last_use(Address flag) const {
  const auto use = uses_.find(flag);
  return use != uses_.end() ? use->second : LastUse{};
}

SharedFlags::LastUse& SharedFlags::use_by(Address flag, Predecessor& kernel) {
  LastUse& use = uses_[flag];
  if (use.writer != &kernel && use.tester != &kernel) kernel.flags.push_back(flag);
  return use;
}

void SharedFlags::note_write(Address flag, Predecessor& kernel, bool is_for_system) {
  LastUse& use = use_by(flag, kernel);
  use.writer = &kernel;
  use.write = ++numbered_;
  use.is_for_system = is_for_system;
}

void SharedFlags::note_test(Address flag, Predecessor& kernel) { use_by(flag, kernel).tester = &kernel; }

void SharedFlags::forget_flags(Address first, size_t bytes) {
  for (Address flag = first; flag < first + bytes; ++flag) uses_.erase(flag);
}

const Predecessor* SharedFlags::kernel_that_began_at(Time start) const {
  const auto kernel = std::ranges::lower_bound(kernels_, start, {}, &Predecessor::start);
  return kernel != kernels_.end() && (*kernel)->start == start ? kernel->get() : nullptr;
}

void SharedFlags::keep(std::shared_ptr<Predecessor> kernel) {
  nodes_ += kernel->size();
  kernels_.push_back(std::move(kernel));
}

// One that a programmatic launch may still overlap has another owner.
void SharedFlags::forget_old_kernels(const Timeline& timeline) {
  for (size_t index = kernels_.size() - std::min(kernels_.size(), kKernelsWithLateReads); index < kernels_.size();
       ++index) {
    if (kernels_[index].use_count() == 1) kernels_[index]->late_reads.clear();
  }
  const bool must_renumber = graph.newest() > kLargestNodeNumber;
  for (; !kernels_.empty(); kernels_.pop_front()) {
    const Predecessor& oldest = *kernels_.front();
    const bool is_in_use =
        kernels_.size() <= kRecentKernels && (!timeline.is_ordered(oldest.end) || kernels_.front().use_count() > 1);
    const bool has_room = kernels_.size() <= kMostKernels && nodes_ <= (is_in_use ? kMostNodesInUse : kMostKeptNodes);
    if (has_room && !must_renumber) return;
    forget(oldest);
  }
  if (must_renumber) graph = {};
}

void SharedFlags::forget(const Predecessor& kernel) {
  for (const Address flag : kernel.flags) {
    LastUse& use = uses_[flag];
    if (use.writer == &kernel) use.writer = nullptr;
    if (use.tester == &kernel) use.tester = nullptr;
    if (use.writer == nullptr && use.tester == nullptr) uses_.erase(flag);
  }
  nodes_ -= kernel.size();
  forgotten_until_ = kernel.end;
  graph.forget_until(kernel.last_node);
}

void take_over_flags(CheckedWarp& warp, const Instruction& instruction, const Target& target) {
  LaunchChecks& checks = warp.checks();
  LaunchOverlap& overlap = checks.overlap;
  const bool is_tested = acts_on_value(instruction);
  overlap.has_tested_flag |= is_tested;
  const bool notes_test = is_tested && checks.past != nullptr && checks.own->flags.size() < kMostTestedFlags;
  target.region->has_flags |= notes_test;
  if (!target.region->has_flags && checks.pauses == nullptr) return;
  for (const int lane : EachLane(target.footprint->lanes & ~target.footprint->repeats)) {
    const Address address = target.address(lane);
    ++overlap.questions;
    if (checks.pauses != nullptr) checks.pauses->note_access(address);
    const SharedFlags::LastUse last = checks.flags.last_use(address);
    if (checks.past != nullptr) {
      if (is_tested) note_rival(warp, instruction, lane, address, last.writer);
      if (instruction.opcode != Opcode::load) note_rival(warp, instruction, lane, address, last.tester);
      if (notes_test && last.tester != checks.own.get()) checks.flags.note_test(address, *checks.own);
    }
    if (last.writer == nullptr || instruction.opcode == Opcode::store) continue;
    if (last.writer->device != checks.own->device &&
        !(last.is_for_system && reaches_other_devices(checks, instruction.access)))
      continue;
    if (last.writer != checks.own.get()) {
      TakenFlag& taken = overlap.taken[address];
      if (taken.write != last.write) taken = {last.write, take_over(checks, *last.writer, address)};
    }
    const auto taken = instruction.outputs.empty() ? overlap.taken.end() : overlap.taken.find(address);
    if (taken == overlap.taken.end() || taken->second.unread == SyncGraph::kNothing) continue;
    checks.own->learnt = checks.graph.join(checks.own->learnt, std::exchange(taken->second.unread, {}));
    overlap.reliance.flags.insert(address);
  }
}

void hand_on_flags(CheckedWarp& warp, const Instruction& write, const Target& target, LaneMask lanes,
                   LaneMask changed) {
  LaunchChecks& checks = warp.checks();
  const bool may_take_lock = write.access.use != ValueUse::data && checks.program.releases_to_device &&
                             checks.own->flags.size() < kMostTestedFlags;
  for (const int lane : EachLane(lanes)) {
    const Address address = target.address(lane);
    if (checks.pauses != nullptr && has_lane(changed, lane)) checks.pauses->note_change(address);
    const bool releases = write.access.releases || warp.order().fenced_for_device[lane] != SyncGraph::kNothing;
    if (!releases && !may_take_lock && (!target.region->has_flags || checks.flags.last_use(address).writer == nullptr))
      continue;
    target.region->has_flags = true;
    if (!checks.own->at_start) checks.own->at_start = published(checks);
    checks.flags.note_write(address, *checks.own, reaches_other_devices(checks, write.access));
  }
}

}  // namespace lockstep::vgpu
