// cp.async reads at once and writes as late as it may: when a wait covers it. Until then its destination is undefined,
// so a kernel that waits for the wrong group is caught.
#include <algorithm>

#include "gpu/virtual/checks/access.h"
#include "gpu/virtual/checks/early_launch.h"
#include "gpu/virtual/interpreter/handlers.h"
#include "gpu/virtual/interpreter/targets.h"

namespace lockstep::vgpu {
namespace {

// The store takes its address from the first row, and its words from those that follow.
[[gnu::noinline]] void complete(Warp& warp, const PendingCopy& copy, LaneMask lanes) {
  if (!copy.sources.empty()) note_sources_at_end(warp, copy.sources, lanes);
  Instruction& store = warp.completing_store;
  if (store.handler == nullptr) {
    store = {.handler = store_handler(),
             .opcode = Opcode::store,
             .inputs = {{0}, {1}, {2}, {3}, {4}},
             .access = {.space = Space::shared, .agent = Agent::async_copy}};
  }
  store.site = copy.site;
  store.access.elements = copy.elements;
  warp.run_aside(store, lanes, copy.rows.size(), [&](Frame& frame) {
#pragma GCC unroll 5
    for (size_t row = 0; row < copy.rows.size(); ++row) {
      if (row <= copy.elements) frame.registers[row] = copy.rows[row];
    }
    for (size_t at = 0; at < copy.undefined.size(); ++at) {
      frame.undefined.set(store.inputs[1 + at / kWarpSize], static_cast<int>(at % kWarpSize), copy.undefined[at]);
    }
  });
}

// A lane at the ragged end of a copy goes byte by byte.
[[gnu::noinline]] void load_ragged(Warp& warp, const Instruction& instruction, int lane, uint32_t length) {
  Instruction byte{.opcode = Opcode::load,
                   .site = instruction.site,
                   .inputs = {instruction.inputs[0]},
                   .access = instruction.access};
  byte.access.element_size = byte.access.elements = 1;
  warp.active = lane_bit(lane);
  std::array<uint32_t, 4> words{};
  std::array<UndefinedValues::Value, 4> undefined{};
  for (uint32_t at = 0; at < length; ++at) {
    byte.access.offset = instruction.access.offset + at;
    Targets targets(warp, byte, "read");
    Target target;
    if (!targets.next(target)) break;
    on_access(warp, byte, target, Load{});
    words[at / 4] |= std::to_integer<uint32_t>(*target.bytes(lane)) << 8 * (at % 4);
    if (!warp.checks().finds_undefined) continue;
    const auto [bits, origin] = undefined_in_memory(warp, byte, target, lane, 0, 1);
    if (bits != 0) undefined[at / 4] = {undefined[at / 4].bits | bits << 8 * (at % 4), origin};
  }
  for (size_t i = 0; i < instruction.outputs.size(); ++i) {
    warp.set_bits(instruction.outputs[i], lane, words[i]);
    warp.frame().undefined.set(instruction.outputs[i], lane, undefined[i]);
  }
}

}  // namespace

void load_prefix(Registers& registers, const Instruction& instruction) {
  Warp& warp = warp_of(registers);
  const LaneMask active = warp.active;
  const uint32_t* lengths = warp.cells<uint32_t>(instruction.inputs[1]);
  Row reads_all;
  for_all_lanes(
      [&, size = instruction.access.size()](int lane) { reads_all.cells[lane] = to_cell(lengths[lane] >= size); });
  const LaneMask whole = active & mask_of(reads_all.cells.data());
  if (whole == active) return load_handler()(warp, instruction);

  const Row zeros{};
  for (const Slot output : instruction.outputs) warp.assign(output, &zeros, active);
  warp.active = whole;
  warp.is_whole = false;
  load_handler()(warp, instruction);
  Row reads_some;
  for_all_lanes([&](int lane) { reads_some.cells[lane] = to_cell(lengths[lane] != 0); });
  for (const int lane : EachLane(active & ~whole & mask_of(reads_some.cells.data())))
    load_ragged(warp, instruction, lane, lengths[lane]);
  warp.active = active;
  warp.is_whole = active == warp.frame().lanes;
}

void begin_async_store(Registers& registers, const Instruction& instruction) {
  Warp& warp = warp_of(registers);
  const UndefinedValues& undefined = warp.frame().undefined;
  Targets targets(warp, instruction, "write");
  for (Target target; targets.next(target);) {
    on_access(warp, instruction, target, AsyncStore{});
    if (warp.spare_copies.empty()) warp.spare_copies.emplace_back();
    warp.pending_copies.splice(warp.pending_copies.end(), warp.spare_copies, warp.spare_copies.begin());
    PendingCopy& copy = warp.pending_copies.back();
    copy.undefined.clear();
    copy.sources = warp.order().copy_sources;
    copy.site = warp.site(instruction);
    copy.lanes = target.footprint->lanes;
    copy.elements = instruction.access.elements;
    copy.groups = warp.copy_groups;
    const auto origin = static_cast<uint32_t>(target.region->info.base + target.footprint->origin);
    for_all_lanes([&](int lane) { copy.rows[0].cells[lane] = origin + target.footprint->offsets[lane]; });
    for (size_t i = 0; i < copy.elements; ++i) {
      const Slot word = instruction.inputs[1 + i];
      copy.rows[1 + i] = *reinterpret_cast<const Row*>(warp.cells<uint32_t>(word));
      for (const int lane : EachLane(undefined.lanes(word) & copy.lanes)) {
        copy.undefined.resize(size_t{copy.elements} * kWarpSize);
        copy.undefined[i * kWarpSize + lane] = undefined.at(word, lane);
      }
    }
  }
  warp.order().copy_sources.clear();
}

void commit_async_stores(Registers& registers, const Instruction&) {
  uint32_t* groups = warp_of(registers).copy_groups.cells.data();
  for (int lane = 0; lane < kWarpSize; ++lane) groups[lane] += registers.active >> lane & 1;
}

void await_async_stores(Registers& registers, const Instruction& instruction) {
  Warp& warp = warp_of(registers);
  for (auto next = warp.pending_copies.begin(); next != warp.pending_copies.end();) {
    const auto copy = next++;
    Row is_covered;
    for_all_lanes([&, spared = instruction.mode](int lane) {
      is_covered.cells[lane] = to_cell(warp.copy_groups.cells[lane] - copy->groups.cells[lane] > spared);
    });
    const LaneMask covered =
        warp.active & (instruction.mode == kEvenUncommitted ? kAllLanes : mask_of(is_covered.cells.data()));
    if (covered == 0) return;  // nor is any later one
    if ((copy->lanes & covered) != 0) complete(warp, *copy, copy->lanes & covered);
    copy->lanes &= ~covered;
    if (copy->lanes == 0) warp.spare_copies.splice(warp.spare_copies.begin(), warp.pending_copies, copy);
  }
}

}  // namespace lockstep::vgpu
