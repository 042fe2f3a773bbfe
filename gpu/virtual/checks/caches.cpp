#include "gpu/virtual/checks/caches.h"

namespace lockstep::vgpu {
namespace {

constexpr Address kCacheLine = 128;

bool is_any_load(const Instruction& instruction) {
  return instruction.opcode == Opcode::load || instruction.opcode == Opcode::partial_load;
}

bool is_cached_load(const Instruction& instruction) {
  return is_any_load(instruction) && instruction.access.cache == Cache::first_level;
}

}  // namespace

void note_cached_lines(CheckedWarp& warp, const Instruction& instruction, const Target& target) {
  if (!is_cached_load(instruction)) return;
  Address previous = 0;
  for (const int lane : EachLane(target.footprint->lanes)) {
    const Address line = target.address(lane) / kCacheLine;
    if (line != previous) warp.block_order().cached_lines.try_emplace(previous = line, warp.order().known[lane]);
  }
}

std::optional<RaceCause> missing_acquire(CheckedWarp& warp, const Instruction& instruction, int lane, Address address,
                                         uint64_t block, Stamp earlier, Time launch) {
  BlockOrder& own = warp.block_order();
  const auto covers = [&](SyncGraph::Node node) { return warp.checks().graph.covers(node, block, earlier, launch); };
  const Scope scope = launch == 0 && block == own.number ? Scope::block : Scope::device;
  if (!has_lane(warp.order().unacquired[scope], lane) || covers(own.acquired[scope])) return std::nullopt;
  // The thread already relies on the flag, so a fence that comes later was not meant to acquire it.
  warp.order().has_just_observed &= ~warp.active;

  const bool overwrites_flag = !is_any_load(instruction) && is_atomic(stamps::kind(earlier));
  if (overwrites_flag) return std::nullopt;
  if (scope == Scope::device && covers(own.acquired_too_narrowly)) return RaceCause::narrow_fence;
  if (is_cached_load(instruction)) {
    const auto line = own.cached_lines.find(address / kCacheLine);
    const bool may_be_stale = scope == Scope::device && line != own.cached_lines.end() && !covers(line->second);
    return may_be_stale ? RaceCause::stale_line : RaceCause::no_acquire;
  }
  if (instruction.opcode == Opcode::store && own.has_taken_lock) return RaceCause::no_acquire;
  return std::nullopt;
}

}  // namespace lockstep::vgpu
