#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::vgpu {

enum class FindingKind : uint8_t {
  out_of_bounds,
  use_after_free,
  invalid_free,
  misaligned,
  uninitialized_read,
  data_race,
  stream_race,
  barrier_divergence,
  deadlock,
  invalid_launch,
  device_assert,
  wrong_device,
  invalid_call,
  leak,
};
inline constexpr int kFindingKinds = static_cast<int>(FindingKind::leak) + 1;

std::string_view kind_name(FindingKind kind);  // "out-of-bounds"

// The kinds that are looked for. Whatever is left out, the host stays safe.
class Checks {
 public:
  static constexpr Checks all() { return Checks((1U << kFindingKinds) - 1); }
  static constexpr Checks none() { return Checks(0); }
  // "all", "none", or kinds joined by commas, where "-leak" takes one away. Throws bad_input.
  static Checks parse(std::string_view list);

  constexpr bool has(FindingKind kind) const { return (bits_ >> static_cast<int>(kind) & 1) != 0; }
  constexpr Checks without(FindingKind kind) const { return Checks(bits_ & ~(1U << static_cast<int>(kind))); }

 private:
  constexpr explicit Checks(uint32_t bits) : bits_(bits) {}
  uint32_t bits_;
};

enum class Severity : uint8_t { error, warning };

// How far apart the two threads of a data race are. What orders a wider one orders a narrower one too.
enum class RaceReach : uint8_t { warp, block, grid };

// A place in the host's code, from host_place.h.
using HostPlace = uint32_t;
inline constexpr HostPlace kNoHostPlace = 0;

// Actions of the host's lines. The first two only say where things came from: they stand last, and play no part in
// whether two findings are the same.
inline constexpr std::string_view kLaunched = "launched", kAllocated = "allocated", kCalled = "called";

struct Location {
  std::string file;  // "<ptx>" for code built without -lineinfo
  int line = 0;
  std::string action;    // "write"; empty for another frame of the same call
  std::string thread;    // "block (1,0,0) thread (32,0,0)" or "stream 2"
  std::string function;  // the kernel, where it is not the finding's own
  auto operator<=>(const Location&) const = default;
};

struct Finding {
  FindingKind kind = FindingKind::out_of_bounds;
  Severity severity = Severity::error;
  std::string kernel;               // demangled; or the copy or library call; or empty
  std::string message;              // one line, which reads well alone
  std::vector<Location> locations;  // for each access its frames, the user's own first
  uint64_t count = 1;               // how many were merged into this one
  std::string allocation;
  std::string advice;  // whole sentences
  RaceReach reach = RaceReach::warp;
  std::string rival;          // the other party to a stream race
  bool is_undecided = false;  // a warning of what may have been an error, so that the run cannot pass
};

// Findings in order of first appearance, merged by kind, severity, kernel and locations; those without a location
// also by message, and stream races by their rival instead. A merged race is worded as its widest. Kinds that are not
// selected are dropped. The log adds the host's lines: where the work was queued, and where the memory was allocated.
class FindingLog {
 public:
  explicit FindingLog(Checks checks) : checks_(checks) {}

  Checks checks() const { return checks_; }
  void select(Checks checks) { checks_ = checks; }

  void add(Finding finding);
  void add_if_new(Finding finding);  // from another log, which has added the host's lines
  std::span<const Finding> all() const { return findings_; }
  std::vector<Finding> take();
  // Calls of add so far, whether they were kept, merged or dropped.
  uint64_t offered() const { return offered_; }

  std::function<HostPlace(const std::string& allocation)> place_of_allocation;

 private:
  void add_origins(Finding& finding) const;

  Checks checks_;
  uint64_t offered_ = 0;
  std::vector<Finding> findings_;
  std::map<std::string, size_t> index_;
};

}  // namespace lockstep::vgpu
