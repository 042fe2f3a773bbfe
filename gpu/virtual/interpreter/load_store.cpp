#include <cstring>

#include "gpu/virtual/checks/access.h"
#include "gpu/virtual/interpreter/gather.h"
#include "gpu/virtual/interpreter/handlers.h"
#include "gpu/virtual/interpreter/targets.h"

namespace lockstep::vgpu {
namespace {

// ldmatrix would transpose the quads, only to transpose them back.
void read_fragments(Warp& warp, const std::vector<Slot>& fragments, const Target& target) {
  for (size_t matrix = 0; matrix < fragments.size(); ++matrix) {
    auto* pairs = reinterpret_cast<GroupWords*>(warp.cells<uint32_t>(fragments[matrix]));
    const auto row = [&](size_t index) {
      return read_as<Quad>(target.bytes(static_cast<int>(kLaneGroup * matrix + index)));
    };
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i)
      pairs[i] = __builtin_shufflevector(row(2 * i), row(2 * i + 1), 0, 1, 2, 3, 4, 5, 6, 7);
  }
  warp.done_ahead = 1;
}

template <class T>
void read_elements(Warp& warp, const Instruction& load, const Target& target) {
  const bool is_whole = warp.is_whole && target.footprint->lanes == warp.active;
  const std::byte* data = target.data;
  if (sizeof(T) == 4 && load.outputs.size() == 4 && is_whole && kFastPaths) {
    if (load.access.feeds_fragments && warp.can_run_ahead()) return read_fragments(warp, (&load)[1].outputs, target);
    const auto word = [&](size_t index) { return warp.cells<uint32_t>(load.outputs[index]); };
    return gather_quads({word(0), word(1), word(2), word(3)}, data, *target.footprint);
  }
  for (const Slot output : load.outputs) {
    alignas(32) Cell<T> aside[kWarpSize];
    gather<T>(is_whole ? warp.cells<T>(output) : aside, data, *target.footprint);
    if (!is_whole) warp.assign(output, aside, target.footprint->lanes);
    data += sizeof(T);
  }
}

// Gives whether any byte changed.
template <class T>
bool scatter(const Cell<T>* __restrict cells, std::byte* __restrict data, const Footprint& footprint) {
  T changed = 0;
  const auto write = [&](std::byte* bytes, T value) {
    changed |= static_cast<T>(read_as<T>(bytes) ^ value);
    std::memcpy(bytes, &value, sizeof value);
  };
  if (footprint.size == sizeof(T) && footprint.follows == kAllLanes << 1 && kFastPaths) {
    std::byte* start = data + footprint.offsets[0];
    for_all_lanes([&](int lane) { write(start + lane * sizeof(T), static_cast<T>(cells[lane])); });
  } else {
    for (const int lane : EachLane(footprint.lanes)) write(data + footprint.offsets[lane], static_cast<T>(cells[lane]));
  }
  return changed != 0;
}

bool scatter_quads(const Warp& warp, const Instruction& store, const Target& target) {
  const auto word = [&](size_t index) { return warp.cells<uint32_t>(store.inputs[1 + index]); };
  const uint32_t* const words[] = {word(0), word(1), word(2), word(3)};
  std::byte* const data = target.data;
  const Footprint& footprint = *target.footprint;
  const LaneMask lanes = footprint.lanes;
  Quad changed{};
  const auto write = [&](int lane, Quad quad) {
    if (!has_lane(lanes, lane)) return;
    std::byte* bytes = data + footprint.offsets[lane];
    changed |= read_as<Quad>(bytes) ^ quad;
    std::memcpy(bytes, &quad, sizeof quad);
  };
  for (int first = 0; first < kWarpSize; first += kLaneGroup) {
    std::array<GroupWords, 4> group;
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) group[i] = *reinterpret_cast<const GroupWords*>(words[i] + first);
    transpose_quads(group);
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) write(first + i, __builtin_shufflevector(group[i], group[i], 0, 1, 2, 3));
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) write(first + 4 + i, __builtin_shufflevector(group[i], group[i], 4, 5, 6, 7));
  }
  return (changed[0] | changed[1] | changed[2] | changed[3]) != 0;
}

template <class T>
bool write_elements(const Warp& warp, const Instruction& store, const Target& target) {
  if (sizeof(T) == 4 && store.access.elements == 4 && kFastPaths) return scatter_quads(warp, store, target);
  bool has_changed = false;
  for (size_t i = 0; i < store.access.elements; ++i) {
    has_changed |= scatter<T>(warp.cells<T>(store.inputs[1 + i]), target.data + i * sizeof(T), *target.footprint);
  }
  return has_changed;
}

void note_poll(Launch& launch, const Region& region) {
  if (region.info.kind == MemoryKind::pinned || region.info.kind == MemoryKind::registered)
    launch.polled_in_host = &region;
}

// The first warp of a block asks for what the others will need, if they carry on from each other as its lanes do.
void prefetch(Warp& warp, const Instruction& instruction, const Target& target) {
  const Footprint& footprint = *target.footprint;
  if (target.shared != nullptr || footprint.lanes != kAllLanes || !kFastPaths) return;
  const auto first = reinterpret_cast<uintptr_t>(target.bytes(0));
  const auto last = reinterpret_cast<uintptr_t>(target.bytes(kWarpSize - 1));
  const std::optional<uintptr_t> step = warp.prefetcher.follow(instruction.access.number, first);
  Prefetcher::fetch(first + step.value_or(0));
  Prefetcher::fetch(last + step.value_or(0));
  // Of quads, every fourth lane begins a line.
  for (int lane = 4; step && footprint.size == sizeof(Quad) && lane < kWarpSize; lane += 4) {
    Prefetcher::fetch(reinterpret_cast<uintptr_t>(target.bytes(lane)) + *step);
  }
  if (!step && warp.is_first_in_block() && footprint.follows == kAllLanes << 1) {
    const size_t length = size_t{footprint.size} * kWarpSize;
    Prefetcher::fetch_all(first - warp.index() * length, warp.block().warps().size() * length);
  }
}

[[gnu::always_inline]] inline void load_from(Warp& warp, const Instruction& instruction, const Target& target) {
  const size_t size = instruction.access.element_size;
  const bool is_signed = instruction.mode != 0;
  on_access(warp, instruction, target, Load{});
  if (size == 4) {
    read_elements<uint32_t>(warp, instruction, target);
  } else if (size == 8) {
    read_elements<uint64_t>(warp, instruction, target);
  } else if (size == 2) {
    is_signed ? read_elements<int16_t>(warp, instruction, target) : read_elements<uint16_t>(warp, instruction, target);
  } else {
    is_signed ? read_elements<int8_t>(warp, instruction, target) : read_elements<uint8_t>(warp, instruction, target);
  }
}

void load(Registers& registers, const Instruction& instruction) {
  Warp& warp = warp_of(registers);
  const bool polls = instruction.control == Control::poll;
  Targets targets(warp, instruction, "read");
  for (Target target; targets.next(target);) {
    if (polls && target.region != nullptr) note_poll(warp.launch(), *target.region);
    prefetch(warp, instruction, target);
    load_from(warp, instruction, target);
  }
  for (const int lane : EachLane(targets.refused())) {
    for (const Slot output : instruction.outputs) warp.set_bits(output, lane, 0);
  }
}

void store(Registers& registers, const Instruction& instruction) {
  Warp& warp = warp_of(registers);
  const MemoryAccess& access = instruction.access;
  Targets targets(warp, instruction, "write");
  for (Target target; targets.next(target);) {
    prefetch(warp, instruction, target);
    on_access(warp, instruction, target, Store{});
    const bool has_changed = access.element_size == 4   ? write_elements<uint32_t>(warp, instruction, target)
                             : access.element_size == 8 ? write_elements<uint64_t>(warp, instruction, target)
                             : access.element_size == 2 ? write_elements<uint16_t>(warp, instruction, target)
                                                        : write_elements<uint8_t>(warp, instruction, target);
    if (has_changed && target.region != nullptr) warp.launch().progress().note_change();
  }
}

// Nearly every access is a plain one, of a word for each lane, in a known pattern within one object. Those take
// handlers of their own, which leave all else to the general ones.
template <Space kSpace>
bool find_words(Warp& warp, const Instruction& instruction, Target& target) {
  using Pointer = std::conditional_t<kSpace == Space::shared, uint32_t, uint64_t>;
  if (warp.active != kAllLanes) return false;
  MachineState& machine = warp.launch().machine();
  const Pointer* pointers = input_cells<Pointer, 0>(warp, instruction);
  AccessPatterns::Pattern* pattern = machine.patterns.recognize(instruction, pointers, kAllLanes);
  if (pattern == nullptr) return false;
  const auto first = static_cast<Pointer>(pointers[0] + instruction.access.offset);
  if constexpr (kSpace == Space::shared) {
    target.shared = warp.block().shared_near(first);
    target.region = target.shared != nullptr ? &target.shared->region : nullptr;
  } else {
    target.region = machine.memory.allocation_near(first);
  }
  if (target.region == nullptr || target.region->info.device != machine.device) return false;
  const size_t origin = first - pattern->first_offset - static_cast<Pointer>(target.region->info.base);
  const auto [begin, end] = target.region->open();
  if (origin < begin || origin > end || end - origin < pattern->extent || first % sizeof(uint32_t) != 0) return false;
  pattern->footprint.origin = origin;
  target.footprint = &pattern->footprint;
  target.is_pattern = true;
  target.data = target.region->data + origin;
  return true;
}

void load_words(Registers& registers, const Instruction& instruction) {
  Warp& warp = warp_of(registers);
  Target target{};
  if (!find_words<Space::global>(warp, instruction, target)) return access_in_full(warp, instruction);
  prefetch(warp, instruction, target);
  on_access(warp, instruction, target, Load{});
  gather<uint32_t>(warp.cells<uint32_t>(instruction.packed_output), target.data, *target.footprint);
}

template <Space kSpace>
void store_words(Registers& registers, const Instruction& instruction) {
  Warp& warp = warp_of(registers);
  Target target{};
  if (!find_words<kSpace>(warp, instruction, target)) return access_in_full(warp, instruction);
  if (kSpace != Space::shared) prefetch(warp, instruction, target);
  on_access(warp, instruction, target, Store{});
  if (scatter<uint32_t>(input_cells<uint32_t, 1>(warp, instruction), target.data, *target.footprint)) {
    warp.launch().progress().note_change();
  }
}

}  // namespace

Handler load_handler() { return vectorized<load>(); }
Handler store_handler() { return vectorized<store>(); }
Handler global_word_handler(bool is_load) {
  return is_load ? vectorized<load_words>() : vectorized<store_words<Space::global>>();
}
Handler shared_word_store_handler() { return vectorized<store_words<Space::shared>>(); }

void access_in_full(Registers& registers, const Instruction& instruction) {
  (instruction.opcode == Opcode::load ? load_handler() : store_handler())(registers, instruction);
}

void memory_fence(Registers& registers, const Instruction& instruction) {
  fence(warp_of(registers), registers.active, instruction.access);
}

}  // namespace lockstep::vgpu
