#include <cstring>

#include "gpu/virtual/checks/avx2.h"
#include "gpu/virtual/machine/execution/handlers.h"
#include "gpu/virtual/machine/execution/ordering.h"
#include "gpu/virtual/machine/execution/races.h"
#include "gpu/virtual/machine/execution/undefined_memory.h"

namespace lockstep::vgpu {
namespace {

constexpr int kGroup = 8;
constexpr LaneMask kAllButFirstOfGroup = 0xfe;

template <class T>
T read_as(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// Copied whole, where memcpy would go by halves and stall the load that follows.
typedef uint32_t Vector __attribute__((vector_size(32), aligned(1)));

// Groups of lanes that read consecutive elements, or one element, take a single vector load.
template <class T>
void gather(Cell<T>* __restrict cells, const std::byte* __restrict data, const Footprint& footprint) {
  const LaneMask follows = footprint.size == sizeof(T) ? footprint.follows : 0;
#pragma GCC unroll 4
  for (int first = 0; first < kWarpSize; first += kGroup) {
    const std::byte* start = data + footprint.offsets[first];
    if ((~follows >> first & kAllButFirstOfGroup) == 0) {
      if constexpr (sizeof(T) == sizeof(Cell<T>)) {
        for (size_t at = 0; at < kGroup * sizeof(T); at += sizeof(Vector)) {
          *reinterpret_cast<Vector*>(cells + first + at / sizeof(T)) = *reinterpret_cast<const Vector*>(start + at);
        }
      } else {
        for (int i = 0; i < kGroup; ++i) cells[first + i] = static_cast<Cell<T>>(read_as<T>(start + i * sizeof(T)));
      }
    } else if ((~footprint.repeats >> first & kAllButFirstOfGroup) == 0) {
      const auto value = static_cast<Cell<T>>(read_as<T>(start));
      for (int i = 0; i < kGroup; ++i) cells[first + i] = value;
    } else {
      for (int lane = first; lane < first + kGroup; ++lane) {
        cells[lane] = static_cast<Cell<T>>(read_as<T>(data + footprint.offsets[lane]));
      }
    }
  }
}

template <class T>
void read_elements(Warp& warp, const Instruction& load, const Target& target) {
  const bool is_whole = warp.is_whole && target.footprint->lanes == warp.active;
  const std::byte* data = target.data;
  for (const Slot output : load.outputs) {
    alignas(32) Cell<T> aside[kWarpSize];
    gather<T>(is_whole ? warp.cells<T>(output) : aside, data, *target.footprint);
    if (!is_whole) warp.assign(output, aside, target.footprint->lanes);
    data += sizeof(T);
  }
}

// Gives whether any byte changed.
template <class T>
bool write_elements(const Warp& warp, const Instruction& store, const Target& target) {
  const Footprint& footprint = *target.footprint;
  T changed = 0;
  const auto write = [&](std::byte* bytes, T value) {
    changed |= static_cast<T>(read_as<T>(bytes) ^ value);
    std::memcpy(bytes, &value, sizeof value);
  };
  for (size_t i = 0; i < store.access.elements; ++i) {
    const Cell<T>* __restrict cells = warp.cells<T>(store.inputs[1 + i]);
    std::byte* __restrict data = target.data + i * sizeof(T);
    if (footprint.size == sizeof(T) && footprint.follows == kAllLanes << 1) {
      data += footprint.offsets[0];
      LOCKSTEP_INDEPENDENT_LANES
      for (int lane = 0; lane < kWarpSize; ++lane) write(data + lane * sizeof(T), static_cast<T>(cells[lane]));
    } else {
      for (const int lane : EachLane(footprint.lanes))
        write(data + footprint.offsets[lane], static_cast<T>(cells[lane]));
    }
  }
  return changed != 0;
}

[[gnu::noinline]] void observe_flags(Warp& warp, const Target& target) {
  if (target.region == nullptr) return;
  const MemoryKind kind = target.region->info.kind;
  if (kind == MemoryKind::pinned || kind == MemoryKind::registered) warp.launch().polled_in_host = target.region;
  if (warp.launch().flags.empty()) return;
  for (const int lane : EachLane(target.footprint->lanes)) observe_flag(warp, lane, target.address(lane));
}

[[gnu::noinline]] void raise_flags(Warp& warp, const MemoryAccess& access, const Target& target) {
  if (target.region == nullptr || !warp.launch().checks_races()) return;
  if (!access.releases && !warp.launch().has_fenced && warp.launch().flags.empty()) return;
  for (const int lane : EachLane(target.footprint->lanes)) raise_flag(warp, lane, target.address(lane), access, false);
}

// Warps run in a shuffled order, which defeats the processor's own prefetching. This lets the data of a coalesced
// access arrive while its races are checked.
void prefetch(const Target& target) {
  if (target.footprint->lanes != kAllLanes) return;
  __builtin_prefetch(target.data + target.footprint->offsets[0]);
  __builtin_prefetch(target.data + target.footprint->offsets[kWarpSize - 1]);
}

void load(Registers& registers, const Instruction& instruction) {
  Warp& warp = warp_of(registers);
  const MemoryAccess& access = instruction.access;
  const bool is_signed = instruction.mode != 0, is_flag = access.is_atomic || access.is_volatile;
  Targets targets(warp, instruction, "read");
  for (Target target; targets.next(target);) {
    if (is_flag) observe_flags(warp, target);
    prefetch(target);
    check_races(warp, instruction, target, is_flag ? AccessKind::atomic_read : AccessKind::read);
    if (access.element_size == 4) {
      read_elements<uint32_t>(warp, instruction, target);
    } else if (access.element_size == 8) {
      read_elements<uint64_t>(warp, instruction, target);
    } else if (access.element_size == 2) {
      is_signed ? read_elements<int16_t>(warp, instruction, target)
                : read_elements<uint16_t>(warp, instruction, target);
    } else {
      is_signed ? read_elements<int8_t>(warp, instruction, target) : read_elements<uint8_t>(warp, instruction, target);
    }
    if ((target.region == nullptr || !target.region->defined.all()) && warp.launch().checks_definedness()) {
      load_definedness(warp, instruction, target, is_signed);
    }
  }
  for (const int lane : EachLane(targets.refused())) {
    for (const Slot output : instruction.outputs) warp.set_bits(output, lane, 0);
  }
}

// The inner loop of a tiled kernel: a whole warp reads words in a known pattern, from a shared array that is all
// defined and that nobody has written since the last barrier. Gives false, with nothing done, for any other load.
bool load_from_tile(Warp& warp, const Instruction& instruction) {
  const Slot base = instruction.inputs[0];
  if (warp.active != kAllLanes || base.size != 4 || warp.launch().program().has_compare_and_swap) return false;
  const uint32_t* pointers = warp.cells<uint32_t>(base);
  const AccessPatterns::Pattern* pattern = warp.launch().machine().patterns.recognize(instruction, pointers, kAllLanes);
  if (pattern == nullptr) return false;
  const uint32_t lowest = pointers[0] + static_cast<uint32_t>(instruction.access.offset) - pattern->first_offset;
  SharedArray* array = warp.block().shared_near(lowest);
  if (array == nullptr || !array->region.defined.all() || !can_defer_read(warp, *array)) return false;
  const size_t origin = lowest - static_cast<uint32_t>(array->region.info.base);
  if (origin + pattern->extent > array->region.info.size || origin % sizeof(uint32_t) != 0) return false;
  defer_read(warp, instruction, *array, pattern->footprint, origin);
  gather<uint32_t>(warp.cells<uint32_t>(instruction.outputs[0]), array->region.data + origin, pattern->footprint);
  return true;
}

template <Handler Otherwise>
[[gnu::noinline]] void load_otherwise(Registers& registers, const Instruction& instruction) {
  Otherwise(registers, instruction);
}

template <Handler Otherwise>
void load_shared_word(Registers& registers, const Instruction& instruction) {
  if (!load_from_tile(warp_of(registers), instruction)) load_otherwise<Otherwise>(registers, instruction);
}

// In shared memory a volatile store is a flag only after a fence: otherwise it is the old way of leaning on lanes
// that run in step, and races.
bool is_flag_store(const Warp& warp, const MemoryAccess& access, const Target& target) {
  if (!access.is_volatile) return access.is_atomic;
  return target.shared == nullptr || (target.footprint->lanes & ~warp.order.has_fenced) == 0;
}

void store(Registers& registers, const Instruction& instruction) {
  Warp& warp = warp_of(registers);
  const MemoryAccess& access = instruction.access;
  Targets targets(warp, instruction, "write");
  for (Target target; targets.next(target);) {
    const bool is_flag = is_flag_store(warp, access, target);
    prefetch(target);
    check_races(warp, instruction, target, is_flag ? AccessKind::atomic_write : AccessKind::write);
    const bool has_changed = access.element_size == 4   ? write_elements<uint32_t>(warp, instruction, target)
                             : access.element_size == 8 ? write_elements<uint64_t>(warp, instruction, target)
                             : access.element_size == 2 ? write_elements<uint16_t>(warp, instruction, target)
                                                        : write_elements<uint8_t>(warp, instruction, target);
    if (has_changed && target.region != nullptr) warp.launch().progress().note_change();
    if (target.region == nullptr || !target.region->defined.all() || warp.frame().undefined.any()) {
      store_definedness(warp, instruction, target);
    }
    if (is_flag) raise_flags(warp, access, target);
  }
}

}  // namespace

Handler load_handler(bool is_portable) { return is_portable ? load : with_avx2<load, Registers&, const Instruction&>; }

Handler shared_word_handler(bool is_portable) {
  constexpr Handler kWithAvx2 = load_shared_word<with_avx2<load, Registers&, const Instruction&>>;
  return is_portable ? load_shared_word<load> : with_avx2<kWithAvx2, Registers&, const Instruction&>;
}

Handler store_handler(bool is_portable) {
  return is_portable ? store : with_avx2<store, Registers&, const Instruction&>;
}

void memory_fence(Registers& registers, const Instruction& instruction) {
  fence(warp_of(registers), registers.active, instruction.access.scope);
}

}  // namespace lockstep::vgpu
