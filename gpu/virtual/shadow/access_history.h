// Happens-before race detection. Two accesses race if they touch one byte, one of them writes, and nothing orders them.
//
// How it works. Each access leaves a Stamp: its time, site, kind and thread in one word. Blocks run one at a time, so
// the time also names the launch and the block, and most pairs are shown to be ordered by comparing a stamp with the
// bounds in an Accessor. The rest go to a Judge, which asks sync_graph.h about fences and timeline.h about streams.
// A cell keeps its last write that is not atomic, and two each of its reads, atomic reads and atomic writes, chosen to
// lie as far apart as any two do: in two blocks, or else two warps, or else two threads. Barriers order whole warps and
// blocks, so a write that races with any reader races with one of those two. A cell is as large as the accesses to its
// page have allowed, from the whole page through a warp's coalesced access down to a byte.
//
// Sources. That the last write is enough, as a time and a thread, is from Flanagan and Freund, "FastTrack: Efficient
// and Precise Dynamic Race Detection". FastTrack keeps a vector clock for shared reads. Here a cell has a fixed number
// of words, as in ThreadSanitizer (github.com/google/sanitizers/wiki/ThreadSanitizerAlgorithm).
//
// What it can miss:
// - A race with a third reader, where flags or partial barriers order the write after just the two that were kept.
// - A race with a write that another write has replaced, so one race can hide a second on the same bytes.
// - Races with operations more than Timeline::kRemembered back, and with reads and atomics of the earliest streams
//   where more than 33 touch one page side by side.
// - Accesses that this run did not make. The host's own are judged in core/host_races.h.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "gpu/virtual/model/lane_mask.h"
#include "gpu/virtual/shadow/stamp.h"
#include "gpu/virtual/shadow/timeline.h"

namespace lockstep::vgpu {

// The bytes of one object that a warp touches in one instruction.
struct Footprint {
  alignas(32) std::array<uint32_t, kWarpSize> offsets;  // from `origin`
  size_t origin;
  uint32_t size;  // for each lane; a power of two
  LaneMask lanes;
  LaneMask follows;  // lanes whose bytes come straight after those of the lane before
  LaneMask repeats;  // lanes whose bytes are those of the lane before
  // Known only of a compact pattern, which can then be checked as a whole.
  uint32_t span = 0;         // all lie within so many bytes from `origin`, unless it is 0
  bool is_distinct = false;  // no two lanes share a byte

  size_t offset(int lane) const { return origin + offsets[lane]; }
  bool fills_span() const { return is_distinct && span == size * std::popcount(lanes); }

  // Calls visit(offset, length) for stretches that together are the bytes of all lanes.
  template <class Visit>
  void for_each_stretch(Visit visit) const {
    if (fills_span()) return visit(origin, size_t{span});
    for_each_run(lanes, [&](int lane, int count) { visit(offset(lane), size_t{size} * count); });
  }

  // Calls visit(first lane, lanes) for each run of lanes that touch consecutive bytes.
  template <class Visit>
  void for_each_run(LaneMask among, Visit visit) const {
    while (among != 0) {
      const int lane = first_lane(among);
      const int count = 1 + std::countr_one(follows >> lane >> 1);
      visit(lane, count);
      among &= ~lanes_below(lane + count);
    }
  }
};

// Who makes an access, and the stamps that are ordered before it beyond doubt.
struct Accessor {
  Stamp stamp = 0;                // lane 0's
  Stamp floor = 0;                // all below this
  Stamp block_start = 0;          // none below this is of the accessor's block
  Stamp run_start = 0;            // all from here on are
  Stamp barrier = 0;              // the block's, below this
  Stamp warp_sync = 0;            // the warp's, below this
  bool may_order_blocks = false;  // fences are in use, so a block's access may come to be ordered before another's
  bool may_know_other_kernels = false;  // through flags, of which each lane may have read its own
  bool is_async = false;                // it goes through the async proxy
};

// Settles what the stamps alone leave open.
class Judge {
 public:
  // Two accesses to the byte at `offset` conflict, unless something orders them.
  virtual void suspect(Stamp earlier, Stamp later, size_t offset) = 0;
  virtual bool is_own_block(Stamp stamp) const = 0;

 protected:
  ~Judge() = default;
};

// The accesses to one object that a later access could race with.
class AccessHistory {
 public:
  explicit AccessHistory(size_t size);
  AccessHistory(AccessHistory&&) noexcept;
  ~AccessHistory();

  // `timeline` is null for shared memory, which no other operation can touch.
  void add(const Footprint& footprint, const Accessor& accessor, const Timeline* timeline, Judge& judge);
  // The same for a whole operation that touches a range.
  void add(size_t offset, size_t length, AccessKind kind, const Timeline& timeline, Judge& judge);

  // For a history that holds only one launch's reads, and so judges nothing.
  void add_read(size_t offset, size_t length, Stamp read);

  // For each lane that touches a byte which the current operation has written, calls found(write, lane, offset).
  using FoundWrite = std::function<void(Stamp, int, size_t)>;
  void find_own_writes(const Footprint& footprint, const Timeline& timeline, const FoundWrite& found) const;

  // These call found(stamp, offset) for the accesses that are remembered of these bytes from that time on.
  using Found = std::function<void(Stamp, size_t)>;
  void find_writes(size_t offset, size_t length, Time since, const Found& found) const;
  void find_reads(size_t offset, size_t length, Time since, const Found& found) const;

  // For shared memory. Gives true only if none of these bytes has been written from that time on.
  bool is_unwritten_since(Time since, size_t offset, size_t length) const;
  // Of writes, atomic or not.
  Time last_write() const { return last_write_; }
  // The offset and length of each stretch of pages that were ever accessed.
  std::vector<std::pair<size_t, size_t>> touched_pages() const;
  size_t shadow_bytes() const;

 private:
  struct Page;
  class Visit;

  [[gnu::noinline]] void create_table();
  void find(bool wants_writes, size_t offset, size_t length, Time since, const Found& found) const;

  size_t size_;
  Time last_write_ = 0;
  std::vector<std::unique_ptr<Page>> pages_;
};

}  // namespace lockstep::vgpu
