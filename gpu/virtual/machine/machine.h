// The virtual GPU as core/ sees it: memory, modules, and operations that run one at a time, each to its end.
// Faults of the program become findings. What cannot be checked (damaged PTX, an instruction that is not implemented)
// throws Error with ExitCode::could_not_check. Nothing here is thread-safe.
#pragma once

#include <memory>
#include <span>

#include "gpu/virtual/model/card.h"
#include "gpu/virtual/model/origin.h"

struct LockstepVgpuSampleLimits;

namespace lockstep::vgpu {

class CodeLedger;
class CodeMap;
class RecentOperations;
class Sample;
struct DeviceTouches;
struct MachineState;
struct RecentOperation;

// A copy, a memset or a library call, from Machine::begin until it goes out of scope. Each access is checked for
// bounds, lifetime, device and stream races; a refused one makes a finding and gives null or false.
// `role` names the operand in findings: "A", "the source".
class Operation {
 public:
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  ~Operation();

  // An operand to compute with: undefined bytes in it are a finding. Its rows keep their pitch.
  const std::byte* read(const Range& range, std::string_view role, size_t alignment = 1);
  // The same, but undefined bytes are no finding. The caller passes them on with undefined_in() and set_undefined().
  const std::byte* carry(const Range& range, std::string_view role, size_t alignment = 1);
  // A result, which becomes defined. For an update, read first.
  std::byte* write(const Range& range, std::string_view role, size_t alignment = 1);
  // Carries definedness, which it judges if it gives the bytes to the host, and may cross devices. Either side may be
  // ordinary host memory. Shapes must agree.
  bool copy(const Range& to, const Range& from);

  // These three are for operands that have been granted. The runs are in order of their rows, and there are none if all
  // is defined or the check is off. Bytes that nothing has read before get an origin that names this operation.
  std::vector<UndefinedRun> undefined_in(const Range& range);
  // After write(). Pass computed(origin) unless the bytes were only moved.
  void set_undefined(const UndefinedRun& run);
  // An error. `use` ends the sentence "An undefined value from ...": "decides an index".
  void report_use(Origin origin, std::string_view use);
  // Whether it is too large for a sample. Its results are then refused, with no finding.
  bool is_left_out() const;
  // Before any operand. A dependent kernel may then begin while this operation is still reading.
  void trigger_early() { triggers_early_ = true; }

 private:
  friend class Machine;
  Operation(MachineState& state, const Queue& queue, RecentOperation* kept);

  MachineState& state_;
  RecentOperation* kept_;                   // null unless it may be run again
  std::shared_ptr<Predecessor> in_flight_;  // null if no kernel can overlap it
  bool triggers_early_ = false;
};

class Machine {
 public:
  explicit Machine(Settings settings = {});
  ~Machine();

  FindingLog& findings();
  const Card& card() const;
  void set_card(const Card& card);  // before any code is loaded

  // Starts a new case: from here on, schedules, addresses and default names depend only on `seed` and on the
  // allocations that are still live. All earlier work counts as finished.
  void reseed(uint64_t seed);
  // Until the next reseed, only some blocks of each launch run: see model/sample.h.
  void begin_sample(const LockstepVgpuSampleLimits& limits);
  Sample* sample() const;  // null at other times
  // Frees a device's allocations, and gives its modules' variables their first values again.
  void reset_device(int device);
  void set_peer_access(int device, int peer, bool allowed);

  // Gives 0 when there is no room. The memory is undefined, and holds poison.
  Address allocate(size_t size, MemoryKind kind = MemoryKind::device, int device = 0);
  // False if the range overlaps memory that the machine already knows.
  bool register_host(void* memory, size_t size, int device = 0);
  // Also unregisters. False, with an invalid-free finding, unless `base` starts a live allocation.
  bool free(Address base);
  // A stream-ordered free: earlier accesses that are not ordered before it are stream races.
  bool free(Address base, const Queue& queue);
  void set_name(Address inside, std::string name);

  // The live allocation that holds the address.
  std::optional<AllocationInfo> allocation_at(Address address) const;
  // Whether the address came from the machine, even if it is now out of bounds or freed.
  bool owns(Address address) const;
  std::vector<AllocationInfo> live_allocations() const;  // without modules' variables
  size_t allocated_bytes(int device) const;
  size_t shadow_bytes() const;

  // Computed undefined values in managed memory: see checks/exposed_values.h.
  void follow_host_reads(bool follows);
  std::vector<Range> exposed_extents() const;                      // one for each allocation that may hold some
  std::vector<UndefinedRun> exposed_in(const Range& range) const;  // within an extent
  void report_host_read(Address address, HostPlace place);
  void note_host_write(const Range& range);
  void note_unseen_reads(Address inside);
  // At the end of a program or a case: reports those that the host may have read unseen.
  void report_exposed_values();
  // While this is off, a copy may give the host anything.
  void judge_copies(bool judges);

  // For judging the host's accesses.
  const std::map<Address, size_t>& managed_memory() const;  // the size at each base, with variables
  DeviceTouches& touches();                                 // they gather until the caller clears them
  std::shared_ptr<const CodeMap> latest_code() const;       // of the operation that ran last
  std::string place_text(Address address) const;            // "db + 128 (512 bytes)"

  // For poison and guard bands. These throw bad_input unless the range lies in one live allocation.
  void mark_undefined(Address address, size_t size);
  void check_result(Address address, size_t size);  // reports the undefined values that kernels have put there
  void mark_accessible(Address address, size_t size, bool accessible);
  std::optional<size_t> first_undefined(Address address, size_t size) const;  // as an offset from `address`
  std::span<std::byte> unchecked(Address address, size_t size);               // no check sees what is done to these
  void expect_write(Address address, size_t size);  // before they are changed for an operation that has yet to begin

  // Loads one PTX text, or links several (-rdc), for one device. Function bodies are read when first needed.
  Module& load(std::vector<std::string> ptx, int device = 0, bool is_relocatable = false);
  void unload(Module& module);
  Kernel* kernel(Module& module, std::string_view name);  // null if there is none; lives as long as the module
  std::vector<std::string> kernel_names(const Module& module) const;
  // A __device__, __constant__ or __managed__ variable. The host may dereference a managed one.
  std::optional<AllocationInfo> variable(Module& module, std::string_view name);

  CodeLedger& ledger();
  // Takes the place of the mutant before, also in code that is loaded already. A `function` of 0 means none.
  void set_mutant(uint64_t function, uint32_t number);

  // For when a launch is queued. A refusal makes an invalid-launch finding.
  LaunchRefusal validate(const Kernel& kernel, const LaunchShape& shape);
  // Runs a validated launch. `arguments` are laid out as Kernel::parameters says.
  LaunchOutcome launch(const Kernel& kernel, const LaunchShape& shape, std::span<const std::byte> arguments,
                       const Queue& queue);
  // `name` is what findings call it: "cublasSgemm".
  Operation begin(std::string_view name, const Queue& queue);

 private:
  std::unique_ptr<MachineState> state_;
  std::unique_ptr<RecentOperations> recent_;
};

}  // namespace lockstep::vgpu
