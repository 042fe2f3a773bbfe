#include "gpu/virtual/interpreter/launch.h"

#include <fmt/core.h>

#include <algorithm>

#include "gpu/virtual/checks/ordering.h"
#include "gpu/virtual/checks/overlap.h"
#include "gpu/virtual/interpreter/block.h"
#include "gpu/virtual/interpreter/transactions.h"
#include "gpu/virtual/model/interrupted_launch.h"
#include "gpu/virtual/model/sample.h"
#include "support/error.h"

namespace lockstep::vgpu {
namespace {

constexpr size_t kSpareBlocks = 16, kGridWorkspaceBytes = 64;
constexpr uint64_t kMostBadAccesses = 1 << 20;

uint64_t capacity_of(const Card& card, Program& program, const LaunchShape& shape) {
  const auto threads = static_cast<uint32_t>(shape.block.count());
  return static_cast<uint64_t>(card.multiprocessors) *
         std::max(1, blocks_per_multiprocessor(card, program.kernel(), threads, shape.dynamic_shared_bytes));
}

}  // namespace

Launch::Launch(MachineState& machine, Program& program, const LaunchShape& shape, std::span<const std::byte> arguments,
               const Queue& queue, PastPages* past)
    : machine_(machine),
      program_(program),
      shape_(shape),
      arguments_(arguments),
      device_(queue.device),
      capacity_(capacity_of(*machine.settings.card, program, shape)),
      schedule_(mixed(machine.settings.seed, machine.launches++), shape.grid.count() / shape.cluster.count(),
                capacity_ / shape.cluster.count()),
      checks_{program,         machine.timeline,
              machine.origins, machine.exposed,
              machine.flags,   past,
              machine.pauses,  {machine.findings, *program.code_map(), shape_}} {
  if (machine.pauses == nullptr) machine.patterns.make_room();
  resume(queue.stream, queue.clock);
  begin_overlap(checks_, queue, machine.can_overlap());
}

Launch::~Launch() {
  if (grid_workspace_ != nullptr) {
    machine_.flags.forget_flags(grid_workspace_->info.base,
                                kGridWorkspaceBytes);  // the next launch's may lie there too
    machine_.memory.remove_variable(*grid_workspace_);
  }
  machine_.exposed.end_operation(machine_.origins);
  leave_in_flight(checks_);
  machine_.timeline.end();
}

void Launch::resume(StreamId stream, StreamClock& clock) {
  program_.entry().set_arguments(arguments_);
  number_threads();
  machine_.device = device_;
  machine_.timeline.begin(stream, clock, program_.code_map());
  checks_.graph.set_launch(checks_.own->start);
}

uint64_t Launch::work() const {
  constexpr uint64_t kWorkOfANode = 16, kWorkOfAQuestion = 16;
  return progress_.work + nodes_ * kWorkOfANode + checks_.overlap.questions * kWorkOfAQuestion;
}

void Launch::number_threads() {
  const Dim3 before = std::exchange(machine_.numbered_block, shape_.block);
  if (before.x == shape_.block.x && before.y == shape_.block.y && before.z == shape_.block.z) return;
  std::vector<Row>& indices = machine_.thread_indices;
  const auto warps = static_cast<uint32_t>((shape_.block.count() + kWarpSize - 1) / kWarpSize);
  indices.resize(size_t{3} * warps);
  uint32_t x = 0, y = 0, z = 0;
  for (Row* rows = indices.data(); rows != indices.data() + indices.size(); rows += 3) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      rows[0].cells[lane] = x;
      rows[1].cells[lane] = y;
      rows[2].cells[lane] = z;
      if (++x == shape_.block.x) x = 0, ++y;
      if (y == shape_.block.y) y = 0, ++z;
    }
  }
}

LaunchOutcome Launch::run() {
  try {
    if (machine_.sample) {
      run_sample(*machine_.sample);
    } else {
      while (std::unique_ptr<Block> block = next_block()) run_block(std::move(block));
    }
  } catch (const Stopped&) {  // outcome_ says why
  }
  return kSurveys ? LaunchOutcome::completed : outcome_;
}

bool Launch::run_turn() {
  try {
    run_block(next_block());
  } catch (const Stopped&) {
    has_stopped_ = true;
    return false;
  }
  return schedule_.has_block() || !interrupted_.empty() || !triggered_.empty() || stalled_blocks() != 0;
}

void Launch::run_block(std::unique_ptr<Block> block) {
  const bool had_triggered = block->order().first_trigger != 0;
  const SyncGraph::Node node_before = checks_.graph.newest();
  begin_turn(checks_, block->order());
  const Block::Stop stop = block->run();
  end_turn(checks_, block->order());
  nodes_ += checks_.graph.newest() - node_before;
  const bool triggers = !had_triggered && (block->order().first_trigger != 0 || stop == Block::Stop::finished);
  triggers_ += triggers ? 1 : 0;
  if (stop == Block::Stop::interrupted) {
    (triggers && checks_.pauses != nullptr ? triggered_ : interrupted_).push_back(std::move(block));
  } else if (stop == Block::Stop::stalled) {
    stalled_.push_back(std::move(block));
  } else if (block->cluster) {
    for (std::unique_ptr<Block>& member : retire_from_cluster(std::move(block))) keep_spare(std::move(member));
  } else {
    keep_spare(std::move(block));
  }
}

void Launch::keep_spare(std::unique_ptr<Block> block) {
  if (machine_.spare_blocks.size() < kSpareBlocks) machine_.spare_blocks.push_back(std::move(block));
}

std::unique_ptr<Block> Launch::start_block(uint64_t number) {
  if (machine_.spare_blocks.empty()) machine_.spare_blocks.push_back(std::make_unique<Block>());
  std::unique_ptr<Block> block = std::move(machine_.spare_blocks.back());
  machine_.spare_blocks.pop_back();
  block->start(*this, number);
  return block;
}

bool Launch::has_room() const {
  const size_t resident = interrupted_.size() + triggered_.size() + stalled_blocks();
  return schedule_.has_block() && resident + shape_.cluster.count() <= capacity_;
}

// Stalled blocks come last, and take turns.
std::unique_ptr<Block> Launch::next_block() {
  std::unique_ptr<Block> block;
  const size_t stalled = stalled_blocks();
  if (has_room() && (interrupted_.empty() || schedule_.starts_block(interrupted_.size()))) {
    stop_if_interrupted([&] { return findings().located({}, {}); });
    if (shape_.cluster.count() == 1) return start_block(schedule_.take_block());
    start_cluster(schedule_.take_block());
  }
  if (!interrupted_.empty()) {
    const auto picked = interrupted_.begin() + static_cast<ptrdiff_t>(schedule_.pick_block(interrupted_.size()));
    block = std::move(*picked);
    interrupted_.erase(picked);
  } else if (!triggered_.empty()) {
    block = std::move(triggered_.back());
    triggered_.pop_back();
  } else if (stalled != 0) {
    progress_.note_idle_turn(stalled);
    if (next_stalled_ >= stalled || progress_.is_deadlocked()) {
      std::erase(stalled_, nullptr);
      next_stalled_ = 0;
    }
    if (progress_.is_deadlocked()) {
      std::vector<Block*> blocks;
      for (const auto& waiting : stalled_) blocks.push_back(waiting.get());
      stop_in_deadlock(blocks);
    }
    block = std::move(stalled_[next_stalled_++]);
  }
  return block;
}

Region& Launch::argument_region() {
  if (!argument_region_) {
    argument_bytes_.assign(arguments_.begin(), arguments_.end());
    const AllocationInfo info{addresses::kArguments, arguments_.size(), MemoryKind::constant, device(),
                              "the arguments"};
    argument_region_ = std::make_unique<Region>(info, argument_bytes_.data(), true);
    argument_region_->history.reset();
  }
  return *argument_region_;
}

Address Launch::grid_workspace() {
  if (grid_workspace_ == nullptr && shape_.cooperative) {
    grid_workspace_ =
        machine_.memory.add_variable("the grid's barrier", kGridWorkspaceBytes, MemoryKind::variable, device());
  }
  return grid_workspace_ != nullptr ? grid_workspace_->info.base : 0;
}

void Launch::note_bad_access(LaunchOutcome outcome) {
  if (findings().is_muted) throw BlockCutShort{};
  outcome_ = std::max(outcome_, outcome);
  if (++bad_accesses_ < kMostBadAccesses) return;
  if (outcome_ == LaunchOutcome::completed) outcome_ = LaunchOutcome::illegal_address;
  throw Stopped{};
}

void Launch::stop(LaunchOutcome outcome, Finding finding, const std::vector<Party>& parties) {
  if (findings().is_muted) throw BlockCutShort{};
  findings().add({finding.kind, parties.empty() ? kNoSite : parties[0].site},
                 [&] { return findings().located(finding, parties); });
  outcome_ = outcome;
  throw Stopped{};
}

void Launch::stop_in_deadlock(const std::vector<Block*>& blocks) {
  constexpr size_t kMostParties = 6;
  std::map<std::pair<bool, Site>, Party> waiters;  // those that spin come first
  for (Block* block : blocks) {
    for (const Warp& warp : block->warps()) {
      for (const Path& path : warp.paths()) {
        const bool spins = path.state == Path::State::resting;
        const Site site = spins && warp.last_poll() != kNoSite ? warp.last_poll() : warp.site(*path.next, *path.frame);
        if (waiters.contains({!spins, site})) continue;
        waiters[{!spins, site}] = warp.party(site, first_lane(path.lanes), spins ? "spins" : "waits");
      }
    }
  }
  std::vector<Party> parties;
  for (const auto& [key, party] : waiters) {
    if (parties.size() < kMostParties) parties.push_back(party);
  }
  const bool spins = !waiters.empty() && !waiters.begin()->first.first;
  if (spins && polled_in_host != nullptr) {
    throw could_not_check(
        fmt::format("{} spins on {}, which the host may be about to write, but the virtual GPU does not run "
                    "a kernel beside the host. Run this program on a card.",
                    short_kernel_name(code_map().name()), polled_in_host->description()));
  }
  Finding finding{
      .kind = FindingKind::deadlock,
      .message = spins ? "no thread can go on: each spins on memory that no longer changes, or waits for one that does"
                       : "no thread of a block can go on: each waits at a barrier that the others will not reach"};
  if (spins && schedule_.has_block()) {
    finding.advice = fmt::format("The card {} holds at most {} of these blocks at once, so the rest cannot start.",
                                 machine_.settings.card->description(), capacity_);
  }
  explain_stuck_mbarrier(checks_, blocks, finding, parties);
  stop(LaunchOutcome::deadlock, std::move(finding), parties);
}

}  // namespace lockstep::vgpu
