// What the checks remember of a launch, of a block and of a warp. What they know of memory lies with each Region.
#pragma once

#include <algorithm>
#include <set>
#include <unordered_map>

#include "gpu/virtual/checks/async_order.h"
#include "gpu/virtual/checks/exposed_values.h"
#include "gpu/virtual/checks/launch_findings.h"
#include "gpu/virtual/checks/origins.h"
#include "gpu/virtual/checks/reliance.h"
#include "gpu/virtual/checks/shared_flags.h"
#include "gpu/virtual/ir/value_uses.h"
#include "gpu/virtual/memory/past_pages.h"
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
  std::vector<RecentLoad> recent_loads;
  std::vector<CopySource> copy_sources;     // of the cp.async that it is issuing, if a trigger may follow
  std::pair<Time, Stamp> ended_products{};  // by the wgmma.wait_group that it is at: their last issue, and their end

  // Only in a cluster of several blocks.
  Nodes fenced_for_cluster{};
  Time cluster_floor = 0, mbarrier_floor = 0;  // it comes after all before these; the second holds only for mbarriers
};

// After those that a program numbers, each warpgroup has a barrier.
inline constexpr uint32_t kAllBarriers = limits::kBarriers + limits::kThreadsPerBlock / 128;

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

  std::unordered_map<Flag, Raised, FlagHash> flags;
  std::unordered_map<Address, RelaxedStore> relaxed_stores;
  std::set<Site> raising_sites, polling_sites;  // of the volatile stores and the atomics that were used as flags
  std::set<Site> awaiting_sites;                // of the loads that may wait for a value from a kernel ahead
  std::set<Site> cluster_sites;                 // of the atomics in global memory whose scope is the cluster
  bool has_fenced = false;
  std::vector<std::pair<Time, uint64_t>> turns;  // when each began, and which block's it was
};

// A kernel or a library's call that may still be running when a later kernel begins. See early_launch.h and
// other_streams.h.
struct Predecessor {
  bool has_relied() const { return relies_since != stamps::kLastTime; }
  bool has_ended() const { return end != stamps::kLastTime; }
  size_t size() const { return last_node - node_before + order.turns.size() + flags.size(); }

  StreamId stream = 0;
  Time start = 0, end = stamps::kLastTime;
  int device = 0;
  StreamClock after;               // all that had ended when it began
  std::vector<Time> starts_ahead;  // of the kernels that it may overlap by a programmatic launch
  std::vector<Address> flags;      // that it has written or tested
  // The reads that blocks made after their trigger, by the base and the size of each allocation. That one's own history
  // would let later kernels' reads displace them.
  std::map<std::pair<Address, size_t>, AccessHistory> late_reads;
  // By base: all that a product of cuBLAS reads. They join `late_reads` only if a dependent kernel writes there.
  std::map<Address, std::vector<Range>> late_operands;

  SyncGraph::Node node_before = SyncGraph::kNothing, last_node = SyncGraph::kNothing;  // of those that it has made
  SyncGraph::Node published = SyncGraph::kNothing;  // what every later kernel comes after
  SyncGraph::Node learnt = SyncGraph::kNothing;     // of others through their flags, which holds once it has ended
  std::optional<SyncGraph::Node> at_start;          // what others had published for it, once it has written a flag
  Time relies_since = stamps::kLastTime;            // as in Reliance
  LaunchOrder order;                                // these two are emptied at its end if nothing can need them
  AsyncOrder async;
};

// What another kernel's write to a flag has released.
struct TakenFlag {
  uint64_t write = 0;                            // its number
  SyncGraph::Node unread = SyncGraph::kNothing;  // until a thread has read the flag
};

struct LaunchOverlap {
  bool may_share_flags = false;
  Time ordered_until = 0;  // nothing up to then can still be running
  std::unordered_map<Address, TakenFlag> taken;
  std::map<Time, SyncGraph::Node> starts;  // what any flag tells, by the start of the kernel that wrote it
  bool has_tested_flag = false;
  uint64_t questions = 0;  // about other kernels, as a measure of work
  Reliance reliance;

  InFlight ahead;                                 // the oldest kernel first
  std::optional<SyncGraph::Node> ends;            // all of their accesses, once a thread has waited
  std::optional<SyncGraph::Node> published;       // by all of them, once it has been asked for
  InFlight* leaves = nullptr;                     // as in Queue
  std::map<uint64_t, bool> waits_before_trigger;  // by block
};

class Sample;

struct LaunchChecks {
  const Program& program;
  Timeline& timeline;
  Origins& origins;
  ExposedValues& exposed;
  SharedFlags& flags;
  PastPages* past;  // if the launch may have to be run again
  Pauses* pauses;   // if it is being run again
  LaunchFindings findings;
  const bool finds_races = findings.wants(FindingKind::data_race) || findings.wants(FindingKind::stream_race);
  const bool finds_undefined = findings.wants(FindingKind::uninitialized_read);
  const std::shared_ptr<Predecessor> own = std::make_shared<Predecessor>();  // for the launches after this one
  SyncGraph& graph = flags.graph;
  LaunchOrder& order = own->order;
  AsyncOrder& async = own->async;
  Sample* sample = nullptr;  // while only some blocks run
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
