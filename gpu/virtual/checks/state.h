// What the checks remember of a launch, of a block and of a warp. What they know of memory lies with each Region.
#pragma once

#include <algorithm>
#include <set>
#include <unordered_map>

#include "gpu/virtual/checks/async_order.h"
#include "gpu/virtual/checks/exposed_values.h"
#include "gpu/virtual/checks/flag_trails.h"
#include "gpu/virtual/checks/launch_findings.h"
#include "gpu/virtual/checks/origins.h"
#include "gpu/virtual/ir/value_uses.h"
#include "gpu/virtual/memory/target.h"
#include "gpu/virtual/modules/program.h"
#include "gpu/virtual/shadow/sync_graph.h"

namespace lockstep::vgpu {

// A plain load that may turn out to seed a compare-and-swap loop.
struct RecentLoad {
  Site site = kNoSite;
  const Region* region = nullptr;
  LaneMask lanes = 0;
  std::array<size_t, kWarpSize> offsets{};
};

// What one lane's cp.async reads.
struct CopySource {
  const Region* region;
  size_t offset, size;
  Site site;
  int lane;
};

template <class T>
struct ByScope {
  T block, device;

  T& operator[](Scope scope) { return scope == Scope::block ? block : device; }
};

// What each lane is ordered after, besides its block's last barrier.
struct WarpOrder {
  using Nodes = std::array<SyncGraph::Node, kWarpSize>;

  Time now = 0;
  Time synced = 0;                                // the last __syncwarp of all lanes
  Time converged = 0;                             // the last shuffle, vote or reduction of all lanes
  std::vector<std::array<Time, kWarpSize>> seen;  // [lane][other], after a __syncwarp of some
  Nodes known{};                                  // observed, whether or not a fence has followed
  Nodes fenced_for_block{}, fenced_for_device{};  // what the next flag that the lane raises will release
  LaneMask has_fenced = 0;                        // since the last barrier
  LaneMask about_to_raise = 0;                    // those that have fenced since their last atomic
  ByScope<LaneMask> unacquired{};                 // those that may know more than their block has acquired
  LaneMask has_just_observed = 0;                 // a flag in global memory, and neither fenced nor relied on it yet
  Nodes just_observed{};                          // for those, what that flag has released
  LaneMask has_waited = 0;                        // those known to come after the kernels ahead, in an early launch
  LaneMask has_triggered = 0;
  LaneMask waits_for_value = 0;  // in this access: those that go on only with the last value of another kernel
  std::vector<RecentLoad> recent_loads;
  std::vector<CopySource> copy_sources;     // of the cp.async that it is issuing, if a trigger may follow
  std::pair<Time, Stamp> ended_products{};  // by the wgmma.wait_group that it is at: their last issue, and their end

  // Only in a cluster of several blocks.
  Nodes fenced_for_cluster{};
  Time cluster_floor = 0, mbarrier_floor = 0;  // it comes after all before these; the second holds only for mbarriers
};

// After those that a program numbers, each warpgroup has a barrier.
inline constexpr uint32_t kAllBarriers = limits::kBarriers + limits::kThreadsPerBlock / 128;

// How far a thread has come through the values of a SharedFlag.
struct FlagView {
  size_t at = 0;                                // the index of the value whose release it has been given
  uint64_t reads = 0;                           // of that value
  SyncGraph::Node known = SyncGraph::kNothing;  // to the thread after the last of those
  bool is_current = false;                      // it has been given what memory holds
  bool has_contested = false;                   // in its last read
};

// An atomic that would have had another outcome before the other kernels' own. See contests.h.
struct Contest {
  enum class Kind : uint8_t {
    ticket,
    lock,
    defeat,  // it found that another kernel had come first
    swap,    // it took the value out, which may say where data lies
  };

  Kind kind;
  Address flag;
  Stamp outcome;  // stands for it in the sync graph, which then tells who knows of it, and who has acquired that
};

// If a flag is a lock: how many of a block's threads have taken it, and what the first found there.
struct Hold {
  uint32_t count = 0;
  uint64_t free_value = 0;
};

struct BlockOrder {
  // A stretch of time in which the block ran.
  struct Turn {
    Time start, end;
  };

  uint64_t number = 0;
  Time barrier_time = 0;  // of the last one that held all threads
  std::vector<Turn> turns;
  std::vector<WarpOrder> warps;
  std::array<SyncGraph::Node, kAllBarriers> released{};  // by those that have come to a barrier with a count
  bool has_used_sync_graph = false;

  bool is_in_cluster = false;  // of several blocks
  bool is_early = false;       // these three are for early_launch.h
  Time first_wait = 0, first_trigger = 0;
  std::map<std::pair<Address, uint32_t>, FlagView> views;  // by flag and thread
  bool has_steps = false;                                  // it has begun to see earlier values
  std::vector<Contest> contests;
  std::map<Address, Hold> holds;
  uint32_t loads_under_lock = 0;  // as load_bit() names them
  uint64_t cluster = 0;
  Time cluster_start = 0;

  // A block's threads share a cache, which an acquire by any of them refreshes.
  ByScope<SyncGraph::Node> acquired{};
  SyncGraph::Node acquired_too_narrowly = SyncGraph::kNothing;  // by a fence whose scope is the block
  bool has_taken_lock = false;
  SyncGraph::Node heard = SyncGraph::kNothing;  // the barriers that other blocks have passed, as relaxed stores tell
  // The lines of global memory that it has loaded through that cache, and what the first thread to do so knew.
  std::unordered_map<Address, SyncGraph::Node> cached_lines;
};

struct LaunchOrder {
  // An address that flags are raised at, as all of the device sees it or as one cluster or block does.
  struct Flag {
    static constexpr uint64_t kDevice = ~uint64_t{0}, kCluster = uint64_t{1} << 63;  // the second plus a number
    Address address;
    uint64_t block;
    uint64_t audience = kDevice;  // in a cluster's shared memory, the block that sees it, if only one does
    bool operator==(const Flag&) const = default;
  };

  struct FlagHash {
    size_t operator()(const Flag& flag) const { return mixed(flag.address, flag.block); }
  };

  struct Raised {
    SyncGraph::Node released = SyncGraph::kNothing;
    uint32_t thread = 0;  // the last to raise it
    uint64_t block = 0;
  };

  struct RelaxedStore {
    SyncGraph::Node told = SyncGraph::kNothing;
    uint64_t listener = Flag::kDevice;  // the last block to hear it, which need not do so again as it spins
  };

  bool may_order_blocks() const { return has_fenced || !flags.empty(); }
  uint64_t block_at(Time time) const {
    return std::partition_point(turns.begin() + 1, turns.end(), [&](auto turn) { return turn.first <= time; })[-1]
        .second;
  }

  SyncGraph graph;
  std::unordered_map<Flag, Raised, FlagHash> flags;
  std::unordered_map<Address, RelaxedStore> relaxed_stores;
  std::set<Site> raising_sites, polling_sites;  // of the volatile stores and the atomics that were used as flags
  std::set<Site> cluster_sites;                 // of the atomics in global memory whose scope is the cluster
  bool has_fenced = false;
  std::vector<std::pair<Time, uint64_t>> turns;  // when each began, and which block's it was
};

// A kernel or a library's call that may still be running when a later kernel begins. See early_launch.h and
// other_streams.h.
struct Predecessor {
  // Whoever takes the last ticket of all comes after what the other kernels have released at that counter.
  struct Ticket {
    uint64_t block = 0;
    std::optional<std::pair<LaunchFindings::Key, Finding>> race;  // that its block has, if another ticket follows
  };

  StreamId stream = 0;
  Time start = 0, end = 0;
  int device = 0;
  StreamClock after;                            // all that it follows, with or without an overlap
  std::vector<Address> flags;                   // whose trails it is in
  std::unordered_map<Address, Ticket> tickets;  // the latest that it took from each counter
  // The reads that blocks made after their trigger, by the base and the size of each allocation. That one's own history
  // would let later kernels' reads displace them.
  std::map<std::pair<Address, size_t>, AccessHistory> late_reads;
  // By base: all that a product of cuBLAS reads. They join `late_reads` only if a dependent kernel writes there.
  std::map<Address, std::vector<Range>> late_operands;
  SyncGraph::Node published = SyncGraph::kNothing;  // what every later kernel comes after, in this one's graph
  SyncGraph::Node learnt = SyncGraph::kNothing;     // of others through their flags, which holds once it has ended
  bool saw_last_values = false;                     // which the kernels after it must then see too
  std::unique_ptr<LaunchOrder> order;               // if it has published anything, or has had to do with flags
  std::vector<AsyncWork> works;                     // likewise
};

// What the other kernels have done to a flag, in this launch's graph.
struct SharedFlag {
  struct Value {
    FlagTrail::Change change;  // that replaced it
    const Predecessor* kernel;
    SyncGraph::Node known;  // to whoever reads it
  };

  std::vector<Value> earlier;  // that this launch could find there
  uint64_t last = 0;
  SyncGraph::Node known_with_last = SyncGraph::kNothing;
  SyncGraph::Node released = SyncGraph::kNothing;  // also by the atomics that left the last as it was
  bool is_lock = false;
};

struct LaunchOverlap {
  std::vector<Predecessor*> kernels;  // those ahead, and those of other streams that have flags; the oldest first
  std::unordered_map<Address, SharedFlag> flags;
  uint64_t seed = 0, flag_writes = 0;
  uint64_t steps = 0;             // of work on the flags' earlier values
  bool sees_last_values = false;  // since it, or a launch before it, may have come after the others

  InFlight ahead;                                 // the oldest kernel first
  SyncGraph::Node ends = SyncGraph::kNothing;     // all of their accesses
  std::optional<SyncGraph::Node> published;       // by all of them, once it has been asked for
  InFlight* leaves = nullptr;                     // as in Queue
  Predecessor own;                                // for the launches after this one
  std::map<uint64_t, bool> waits_before_trigger;  // by block
};

class Sample;

struct LaunchChecks {
  const Program& program;
  Timeline& timeline;
  Origins& origins;
  ExposedValues& exposed;
  FlagTrails& trails;
  LaunchFindings findings;
  const bool finds_races = findings.wants(FindingKind::data_race) || findings.wants(FindingKind::stream_race);
  const bool finds_undefined = findings.wants(FindingKind::uninitialized_read);
  LaunchOrder order;
  Sample* sample = nullptr;  // while only some blocks run
  AsyncOrder async;
  LaunchOverlap overlap;
};

// All that the checks see of a warp.
class CheckedWarp : public Registers {
 public:
  LaunchChecks& checks() const { return *checks_; }
  BlockOrder& block_order() const { return *block_order_; }
  WarpOrder& order() const { return *order_; }
  Frame& frame() const { return *frame_; }
  uint32_t index() const { return index_; }
  uint32_t thread(int lane) const { return index_ * kWarpSize + lane; }
  LaneMask live() const { return live_; }

  Site site(const Instruction& instruction) const { return site(instruction, *frame_); }
  Site site(const Instruction& instruction, const Frame& frame) const {
    return frame.context == kNoSite ? instruction.site : nested_site(instruction, frame);
  }
  Party party(Site site, int lane, std::string action) const {
    return checks_->findings.party(site, block_order_->number, thread(lane), std::move(action));
  }

  std::shared_ptr<const Discards> discards;  // null if it uses all that it loads

 protected:
  [[gnu::noinline]] Site nested_site(const Instruction& instruction, const Frame& frame) const {
    return checks_->program.code_map()->within(instruction.site, frame.context);
  }

  LaunchChecks* checks_ = nullptr;
  BlockOrder* block_order_ = nullptr;
  WarpOrder* order_ = nullptr;
  Frame* frame_ = nullptr;
  uint32_t index_ = 0;
  LaneMask live_ = 0;
};

}  // namespace lockstep::vgpu
