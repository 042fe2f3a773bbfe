// A decoded instruction, and the registers that it works on.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "gpu/virtual/findings/code_map.h"
#include "gpu/virtual/ir/shuffle.h"
#include "gpu/virtual/model/lane_mask.h"
#include "gpu/virtual/ptx/type.h"

namespace lockstep::vgpu {

// A register holds its 32 lanes side by side: in one row of 32-bit cells, or in two rows of 64-bit cells. Narrower
// values are extended to a cell, and a predicate is all zeros or all ones.
struct alignas(64) Row {
  std::array<uint32_t, kWarpSize> cells;
};

template <class T>
using Cell = std::conditional_t<sizeof(T) == 8 || std::is_same_v<T, float>, T, uint32_t>;

enum class Bank : uint8_t { frame, constants, undefined_bits };

// Where an operand lives.
struct Slot {
  uint32_t row = 0;
  Bank bank = Bank::frame;
  uint8_t size = 4;  // of the type that the instruction reads or writes it as

  uint32_t rows() const { return size == 8 ? 2 : 1; }
};

// A slot in one word: the distance of its row in bytes, plus its bank.
class PackedSlot {
 public:
  PackedSlot() = default;
  explicit PackedSlot(Slot slot) : bits_(slot.row * sizeof(Row) + static_cast<uint32_t>(slot.bank)) {}

  size_t bank() const { return bits_ % sizeof(Row); }
  size_t row() const { return bits_ / sizeof(Row); }

 private:
  uint32_t bits_ = 0;
};

// Copies the given lanes from 32 values.
void assign_lanes(uint32_t* cells, const void* values, LaneMask lanes);
void assign_lanes(uint64_t* cells, const void* values, LaneMask lanes);

struct Registers {
  std::array<Row*, 3> banks{};
  LaneMask active = 0;
  bool is_whole = false;  // no other lane will read these registers again, so all may be overwritten

  template <class T>
  Cell<T>* cells(Slot slot) const {
    return reinterpret_cast<Cell<T>*>(banks[static_cast<size_t>(slot.bank)] + slot.row);
  }
  template <class T>
  Cell<T>* cells(PackedSlot slot) const {
    return reinterpret_cast<Cell<T>*>(banks[slot.bank()] + slot.row());
  }
  uint64_t bits(Slot slot, int lane) const {
    return slot.size == 8 ? cells<uint64_t>(slot)[lane] : cells<uint32_t>(slot)[lane];
  }
  void set_bits(Slot slot, int lane, uint64_t bits) const {
    if (slot.size == 8) {
      cells<uint64_t>(slot)[lane] = bits;
    } else {
      cells<uint32_t>(slot)[lane] = static_cast<uint32_t>(bits);
    }
  }
  // Copies the given lanes from 32 cells of the slot's width.
  void assign(Slot slot, const void* values, LaneMask lanes) const;
};

struct Instruction;

// Runs an instruction for the active lanes. The other lanes' cells may hold anything, and must keep it.
using Handler = void (*)(Registers&, const Instruction&);

// What kind of work an instruction does, which is all that a pass knows of its handler.
enum class Opcode : uint8_t {
  compute,  // each lane's outputs follow from its inputs alone
  copy,
  query,    // its outputs depend on where and when it runs
  effect,   // it has no outputs, and may change anything: a fence, a wait, a library call
  control,  // a branch, a call, a barrier or a collective, as Control says
  // The accesses, whose first input is an address.
  load,
  partial_load,
  store,
  async_store,
  atomic,
};

// What the interpreter does besides calling the handler.
enum class Control : uint8_t {
  none,
  poll,        // an atomic or volatile access, after which others may get a turn
  collective,  // first waits for the lanes that its last input names
  barrier,
  branch,
  jump_table,
  call,
  ret,
  exit,
};

// How undefined inputs reach the outputs, in an instruction that is no access, or memory, in an atomic.
enum class Flow : uint8_t {
  computed,  // any undefined bit in a lane's inputs spoils that lane's outputs
  paired,    // the same, but for each half of a word by itself
  moved,     // the inputs in `moved_inputs` are only moved, bit by bit; the others say how
  selected,  // from the first input or the second, as the third says
  bit_and,   // a defined 0 decides a bit
  bit_or,    // a defined 1 decides a bit
  product,   // of integers, plus any third input: a defined 0 decides it
  across,    // any lane's undefined input spoils all lanes' outputs
  shuffled,  // the handler sees to all
};

enum class Scope : uint8_t { block, cluster, device };
enum class AtomicKind : uint8_t { update, exchange, compare_and_swap };

// The cache of its own multiprocessor that a load from global memory may be served from. Neither is coherent.
enum class Cache : uint8_t { none, first_level, read_only };

// What becomes of the value that a volatile load or an atomic reads.
enum class ValueUse : uint8_t {
  data,
  address,  // it can say where an access goes
  shared,   // it is stored to shared memory, where others may test it
  tested,   // it can decide a branch
  counted,  // it can decide how often a loop with a counter goes round
  awaited,  // it can decide whether a loop goes on
};

// What makes an access: a thread, its cp.async, or a bulk copy or wgmma that it has issued.
enum class Agent : uint8_t { thread, async_copy, proxy };

// A load, a store or an atomic.
struct MemoryAccess {
  int64_t offset = 0;  // added to the address in the first input
  Space space = Space::generic;
  uint8_t element_size = 4, elements = 1;
  bool is_atomic = false, is_volatile = false, releases = false, acquires = false;
  Scope scope = Scope::device;
  bool includes_host = false;  // its scope is the system
  Cache cache = Cache::first_level;
  ValueUse use = ValueUse::data;
  bool is_updated = false;  // a volatile load of data that its thread goes on to overwrite, as in `*total += x`
  uint8_t replicas = 0;  // lanes whose numbers differ only in these bits store one result, each with its own rounding
  Agent agent = Agent::thread;
  bool reaches_cluster = false;  // its shared address may be another block's
  bool is_mbarrier = false;
  bool feeds_fragments = false;  // the next instruction only puts each eight lanes' quads side by side in a register
  uint32_t number = 0;           // among those of its function, or that of its TileRun

  uint32_t size() const { return uint32_t{element_size} * elements; }
};

// All that most instructions need lies in the first cache line.
struct alignas(64) Instruction {
  static constexpr size_t kPackedInputs = 3;

  // To be called once the operands are final, and before the handler is.
  void pack_operands();
  bool is_access() const { return opcode >= Opcode::load; }

  Handler handler = nullptr;
  PackedSlot packed_output;
  std::array<PackedSlot, kPackedInputs> packed_inputs;
  uint32_t mode = 0;  // the handler's own
  Control control = Control::none;
  bool is_guarded = false, is_guard_negated = false;
  Opcode opcode = Opcode::compute;
  Flow flow = Flow::computed;
  Shuffle shuffle = Shuffle::none;
  uint32_t moved_inputs = ~0U;  // a bit for each input
  Slot guard;
  // Of a branch, an instruction; of a call or jump table, its entry in the function; of a load, its number in
  // ValueUses; of a product, how many of those that follow it share its A.
  uint32_t target = 0;
  Site site = kNoSite;
  uint32_t outcome = 0;  // the first of its function's marks that are its own, or 0: see coverage/points.h
  std::vector<Slot> outputs, inputs;
  MemoryAccess access;
};

}  // namespace lockstep::vgpu
