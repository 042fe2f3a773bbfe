// The card that is modelled, and the terms in which all layers speak of it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gpu/virtual/findings/finding.h"
#include "gpu/virtual/include/cards.h"
#include "gpu/virtual/model/stream_clock.h"

namespace lockstep::vgpu {

using Address = uint64_t;

struct Dim3 {
  uint32_t x = 1, y = 1, z = 1;
  uint64_t count() const { return uint64_t{x} * y * z; }
  bool operator==(const Dim3&) const = default;
};

inline Dim3 coordinates(uint64_t number, const Dim3& extent) {
  return {static_cast<uint32_t>(number % extent.x), static_cast<uint32_t>(number / extent.x % extent.y),
          static_cast<uint32_t>(number / extent.x / extent.y)};
}

// A hash of the two.
constexpr uint64_t mixed(uint64_t state, uint64_t value) {
  uint64_t bits = state + 0x9e3779b97f4a7c15 * (value + 1);
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// What all cards have in common. The rest is in include/cards.h.
namespace limits {
inline constexpr uint32_t kThreadsPerBlock = 1024;
inline constexpr uint32_t kBarriers = 16;  // in a block
inline constexpr uint32_t kPortableCluster = 8, kLargestCluster = 16;
inline constexpr Dim3 kBlock{1024, 1024, 64}, kGrid{0x7fffffff, 65535, 65535};
inline constexpr size_t kSharedPerBlock = 48 << 10;
}  // namespace limits

// The host may dereference pinned, managed and registered memory.
enum class MemoryKind : uint8_t { device, pinned, managed, registered, variable, constant };

struct AllocationInfo {
  Address base = 0;
  size_t size = 0;
  MemoryKind kind = MemoryKind::device;
  int device = 0;
  std::string name;  // as findings give it
  HostPlace place = kNoHostPlace;
};

// `rows` runs of `width` bytes, `pitch` bytes apart.
struct Range {
  Address address = 0;
  size_t width = 0;
  size_t rows = 1;
  size_t pitch = 0;

  bool is_empty() const { return width == 0 || rows == 0; }
};

struct Parameter {
  size_t offset = 0, size = 0;
};

class Module;

struct Kernel {
  std::string name;  // mangled
  std::vector<Parameter> parameters;
  size_t parameter_bytes = 0;
  size_t static_shared_bytes = 0, local_bytes = 0;
  uint32_t max_threads = limits::kThreadsPerBlock;  // from __launch_bounds__
  int target = 0;                                   // 80 for sm_80
  size_t max_dynamic_shared_bytes = 0;              // the runtime may raise it: cudaFuncSetAttribute
  std::optional<Dim3> block;                        // from __block_size__
  Dim3 cluster;                                     // from __cluster_dims__ or __block_size__
  bool grid_counts_clusters = false;
  uint32_t max_cluster = limits::kPortableCluster;  // the runtime may raise it
  Module* module = nullptr;
};

struct LaunchShape {
  Dim3 grid, block;
  size_t dynamic_shared_bytes = 0;
  bool cooperative = false;
  bool may_start_early = false;  // before the kernel ahead of it on its stream has ended
  Dim3 cluster;
};

// How many blocks one multiprocessor holds at once.
int blocks_per_multiprocessor(const Card& card, const Kernel& kernel, uint32_t threads, size_t dynamic_shared_bytes);
// The most that each block may have if one multiprocessor is to hold so many.
size_t dynamic_shared_bytes_for(const Card& card, const Kernel& kernel, int blocks);

enum class LaunchRefusal : uint8_t {
  none,
  bad_shape,
  too_much_shared,
  past_launch_bounds,
  broken_cluster,
  too_large_to_cooperate
};

// What a card might have said. After a bad access a launch goes on without it; the last three end it.
enum class LaunchOutcome : uint8_t { completed, misaligned, illegal_address, assertion, trap, deadlock };

struct Predecessor;

// What is known of earlier work at the moment when a kernel with a programmatic dependency may begin.
struct InFlight {
  std::vector<std::shared_ptr<Predecessor>> kernels;  // they may be running, unless `ended` covers them
  StreamClock ended;
};

// Where an operation runs. `clock` holds all that it is ordered after, and is advanced past it.
struct Queue {
  // For work that is no kernel, on memory of that device.
  Queue on(int owner) const {
    return {
        .device = owner, .stream = stream, .clock = clock, .has_company = has_company, .host_has_seen = host_has_seen};
  }

  int device;
  StreamId stream;
  StreamClock& clock;
  InFlight ahead;              // with programmatic dependencies, what they have left in flight
  InFlight* leaves = nullptr;  // is given the same for the kernels that depend on this one
  bool has_company = true;     // work of another stream may yet come, with nothing to order it after this
  Time host_has_seen = 0;      // what had run by then may have had a say in this work, through host code
};

struct Settings {
  uint64_t seed = 1;
  Checks checks = Checks::all();
  std::function<void(std::string_view)> print;  // device printf; standard output when empty
  const Card* card = &oldest_card_for(90);
};

}  // namespace lockstep::vgpu
