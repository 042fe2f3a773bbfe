#include "gpu/virtual/shadow/access_history.h"

#include <algorithm>

#include "gpu/virtual/model/fast_paths.h"

namespace lockstep::vgpu {
namespace {

constexpr int kPageShift = 12;
constexpr size_t kPageSize = size_t{1} << kPageShift;
constexpr size_t kPartSize = kPageSize / 64, kMostChains = 32;
constexpr int kWarpShift = 5;
constexpr int kOneLane = 63;  // as a lane's shift: a copy or a library call, which has no lanes

}  // namespace

// A stamp for each cell of a page; null while all are 0.
using Plane = std::unique_ptr<Stamp[]>;

// Where in a page the newest stamps are, in 64 parts, so that the planes need not be read to learn that all is old.
struct Summary {
  Stamp latest = 0;
  Stamp since = 0;  // `parts` covers the stamps from this on
  uint64_t parts = 0;
  uint64_t crowded = 0;  // parts whose every cell holds two blocks, so that any write will find one to race with

  bool is_below(Stamp floor, uint64_t among) const {
    return latest < floor || (since <= floor && (parts & among) == 0);
  }

  void add(Stamp stamp, Stamp floor, uint64_t among) {
    if (latest < floor) since = floor, parts = crowded = 0;
    latest = std::max(latest, stamp);
    parts |= among;
  }
};

struct Pair {
  Plane first, second;
  Summary summary;
};

// Accesses other than plain writes, by operations that are ordered one after another. An operation joins a chain that
// lies wholly before it, and may thus overwrite what it finds there. Streams that run side by side get one each.
struct Chain {
  // By AccessKind. The place of plain writes goes to the atomic writes that are narrow: a later atomic which races with
  // fewer accesses must not displace them.
  std::array<Pair, 4> pairs;

  static constexpr AccessKind kNarrow = AccessKind::write;

  Pair& of(AccessKind kind) { return pairs[static_cast<size_t>(kind)]; }
  const Pair& of(AccessKind kind) const { return pairs[static_cast<size_t>(kind)]; }
  Time latest() const {
    return stamps::time(
        std::max({pairs[0].summary.latest, pairs[1].summary.latest, pairs[2].summary.latest, pairs[3].summary.latest}));
  }
};

namespace {

// Those that hold the bytes of a page from `begin` to `last`.
uint64_t parts_of(size_t begin, size_t last) {
  return (~uint64_t{0} << begin / kPartSize) & (~uint64_t{0} >> (63 - last / kPartSize));
}

// Written without branches, so that loops over cells become vector code.
bool is_surely_before(Stamp earlier, Stamp mine, Stamp floor, const Accessor& who) {
  const Stamp apart = earlier ^ mine;
  const bool is_warp_ordered = ((apart & stamps::kWarpBits) == 0) & (earlier < who.warp_sync);
  const bool is_block_ordered = (earlier < who.barrier) | ((apart & stamps::kThreadBits) == 0) | is_warp_ordered;
  return (earlier < floor) | ((earlier >= who.run_start) & is_block_ordered);
}

// What is known of a stamp that a new one might displace.
struct Holder {
  Stamp stamp;
  bool is_before, is_own_block;
};

// Of three accesses, keeps two such that a write that races with any of them races with one of those: two blocks if
// there are two, else two warps, else two threads. Between equals the newer stay.
void keep_two(Stamp& first, Stamp& second, Holder a, Holder b, Stamp mine) {
  const bool adds_warp = ((a.stamp ^ b.stamp) & stamps::kWarpBits) != 0;
  const bool shares_warp = ((a.stamp ^ mine) & stamps::kWarpBits) == 0;
  const bool is_b_farther = (!b.is_own_block) | (adds_warp & shares_warp);
  const bool keeps_both = a.is_own_block & (!b.is_before) & is_b_farther;
  const bool are_others = !(a.is_own_block | b.is_own_block | b.is_before);
  first = a.is_before ? mine : are_others ? b.stamp : a.stamp;
  second = (a.is_before | keeps_both) ? b.stamp : mine;
}

}  // namespace

struct AccessHistory::Page {
  Time operation = 0;     // the one that the next three are about
  Stamp write_floor = 0;  // writes below this are ordered before it
  bool sees_all_writes = true;
  bool has_rivals = false;  // some of `others` are not ordered before it

  bool writes_are_chained = true;  // each operation that wrote was ordered after all that wrote before
  bool has_atomics = false;
  bool has_narrow_atomics = false;  // which are atomic only to their own block, or their own proxy
  int shift = kPageShift;           // a cell has 2^shift bytes
  // A cell of more than 2^lane_shift bytes stands for consecutive lanes of one warp, and holds the first one's stamp.
  // All that is asked of two such runs has the same answer for each pair of their lanes.
  int lane_shift = kOneLane;
  uint32_t size = 0;
  Summary written;
  Plane writer;
  Chain own;
  std::vector<Chain> others;

  size_t cells() const { return ((size - 1) >> shift) + 1; }

  bool may_be_written_since(Stamp floor, uint64_t parts) const {
    return !written.is_below(floor, parts) || !own.of(AccessKind::atomic_write).summary.is_below(floor, parts) ||
           !own.of(Chain::kNarrow).summary.is_below(floor, parts);
  }

  // The latest that is remembered of a byte, atomic or not.
  Stamp write_at(size_t offset) const {
    const Pair &atomics = own.of(AccessKind::atomic_write), &narrow = own.of(Chain::kNarrow);
    Stamp latest = 0;
    for (const Plane* plane : {&writer, &atomics.first, &atomics.second, &narrow.first, &narrow.second}) {
      if (*plane) latest = std::max(latest, (*plane)[offset >> shift]);
    }
    return latest + static_cast<Stamp>(offset % (size_t{1} << shift) >> lane_shift);
  }

  [[gnu::noinline]] void create(Plane& plane) const { plane = std::make_unique<Stamp[]>(cells()); }

  Stamp* cells_of(Plane& plane) const {
    if (!plane) create(plane);
    return plane.get();
  }

  template <class Self, class Use>
  static void for_each_plane(Self& page, Use use) {
    const auto use_chain = [&](auto& chain) {
      for (auto& pair : chain.pairs) {
        if (pair.first) use(pair.first);
        if (pair.second) use(pair.second);
      }
    };
    if (page.writer) use(page.writer);
    use_chain(page.own);
    for (auto& chain : page.others) use_chain(chain);
  }

  [[gnu::noinline]] void split(int finer_shift) {
    const int steps = shift - finer_shift, lanes = lane_shift;
    shift = finer_shift;
    const size_t count = cells();
    for_each_plane(*this, [&](Plane& plane) {
      Plane finer = std::make_unique_for_overwrite<Stamp[]>(count);
      for (size_t cell = 0; cell < count; cell += size_t{1} << steps) {
        const size_t parts = std::min(size_t{1} << steps, count - cell);
        const Stamp first = plane[cell >> steps];
        for (size_t i = 0; i < parts; ++i) finer[cell + i] = first + static_cast<Stamp>(i << finer_shift >> lanes);
      }
      plane = std::move(finer);
    });
  }

  // Makes the cells fit lanes of 2^other_shift bytes.
  [[gnu::noinline]] void admit(int other_shift) {
    const int largest = lane_shift == kOneLane ? other_shift + kWarpShift : std::min(lane_shift, other_shift);
    if (largest < shift) split(largest);
    lane_shift = other_shift;
  }

  [[gnu::noinline]] void open(const Timeline& timeline) {
    operation = timeline.start();
    const Time last_write = stamps::time(written.latest);
    sees_all_writes = last_write < timeline.floor() || (writes_are_chained && timeline.is_ordered(last_write));
    write_floor = stamps::first_at(sees_all_writes ? operation : timeline.floor());

    const auto is_behind = [&](const Chain& chain) { return timeline.is_ordered(chain.latest()); };
    if (!is_behind(own)) {
      if (others.size() == kMostChains) others.erase(others.begin());
      const auto behind = std::find_if(others.begin(), others.end(), is_behind);
      std::swap(own, behind != others.end() ? *behind : others.emplace_back());
    }
    has_rivals = !std::all_of(others.begin(), others.end(), is_behind);
  }
};

// One access on its way through the pages that it touches.
class AccessHistory::Visit {
 public:
  Visit(AccessHistory& history, const Accessor& accessor, const Timeline* timeline, Judge& judge, int lane_shift)
      : history_(history),
        who_(accessor),
        timeline_(timeline),
        judge_(judge),
        kind_(stamps::kind(accessor.stamp)),
        lane_shift_(lane_shift),
        start_(timeline != nullptr ? timeline->start() : 0),
        floor_(std::max(accessor.floor, stamps::first_at(start_))) {
    if (history.pages_.empty()) history.create_table();
    if (writes(kind_)) history.last_write_ = std::max(history.last_write_, stamps::time(accessor.stamp));
  }

  static void lanes(AccessHistory& history, const Footprint& footprint, const Accessor& accessor,
                    const Timeline* timeline, Judge& judge) {
    Visit visit(history, accessor, timeline, judge, std::countr_zero(footprint.size));
    if (footprint.is_distinct && footprint.follows != kAllLanes << 1 && visit.try_all_lanes(footprint)) return;
    // Of many lanes that read the same bytes, the first and the last tell all.
    const LaneMask inner = visit.kind_ == AccessKind::write ? 0 : footprint.repeats & footprint.repeats >> 1;
    footprint.for_each_run(footprint.lanes & ~inner, [&](int lane, int count) {
      const size_t offset = footprint.offset(lane), length = size_t{footprint.size} * count;
      if (!visit.try_one_cell(offset, length, lane)) visit.aside().many_cells(offset, length, lane);
    });
  }

  static void range(Visit& visit, size_t offset, size_t length, int lane) { visit.bytes(offset, length, lane); }

  [[gnu::noinline]] void many_cells(size_t offset, size_t length, int lane) {
    vectorized<range>()(*this, offset, length, lane);
  }

 private:
  // Consecutive cells of one page.
  struct Cells {
    size_t first, count;
    size_t offset;  // of the first, in the object
    Stamp stamp;    // of the first
    int shift, lane_shift;

    uint64_t parts = 0;  // of the page

    Stamp mine(size_t i) const { return stamp + static_cast<Stamp>(i << shift >> lane_shift); }
  };

  // Rare steps are called on a copy. The address of the visit itself is then never taken, and it stays in registers.
  Visit aside() const { return *this; }

  [[gnu::noinline]] void create_page(size_t index) {
    history_.pages_[index] = std::make_unique<Page>();
    history_.pages_[index]->size = static_cast<uint32_t>(std::min(kPageSize, history_.size_ - index * kPageSize));
  }

  Page& page_at(size_t offset) {
    const std::unique_ptr<Page>& page = history_.pages_[offset / kPageSize];
    if (!page) aside().create_page(offset / kPageSize);
    if (page->operation != start_) page->open(*timeline_);
    return *page;
  }

  // Coalesced and scattered accesses both come here, where the loops over cells vanish.
  bool try_one_cell(size_t offset, size_t length, int lane) {
    Page& page = page_at(offset);
    if (page.lane_shift != lane_shift_ || length != size_t{1} << page.shift || (offset & (length - 1)) != 0)
      return false;
    touch(page, {offset % kPageSize >> page.shift, 1, offset, who_.stamp + lane, page.shift, lane_shift_});
    return true;
  }

  // For a swizzled or strided access with a cell for each lane, where the summaries show nothing to compare it with.
  bool try_all_lanes(const Footprint& footprint) {
    const size_t begin = footprint.origin % kPageSize, last = begin + footprint.span - 1;
    if (last >= kPageSize || is_atomic(kind_) || (begin & (footprint.size - 1)) != 0) return false;
    Page& page = page_at(footprint.origin);
    if (page.shift != lane_shift_ || page.lane_shift != lane_shift_ || page.has_atomics || page.has_rivals)
      return false;
    const uint64_t parts = parts_of(begin, last);
    Pair& reads = page.own.of(AccessKind::read);
    if (!page.written.is_below(std::max(page.write_floor, who_.floor), parts) ||
        !reads.summary.is_below(floor_, parts)) {
      return false;
    }
    const bool is_write = kind_ == AccessKind::write;
    (is_write ? page.written : reads.summary).add(who_.stamp, floor_, parts);
    if (is_write) page.writes_are_chained = page.sees_all_writes;
    Stamp* __restrict cells = page.cells_of(is_write ? page.writer : reads.first) + (begin >> lane_shift_);
    const Stamp stamp = who_.stamp;
    const auto put = [&](int lane) { cells[footprint.offsets[lane] >> lane_shift_] = stamp + lane; };
    if (footprint.lanes == kAllLanes) {
#pragma GCC unroll 32
      for (int lane = 0; lane < kWarpSize; ++lane) put(lane);
    } else {
      for (const int lane : EachLane(footprint.lanes)) put(lane);
    }
    return true;
  }

  void bytes(size_t offset, size_t length, int lane) {
    for (size_t done = 0; done < length;) {
      Page& page = page_at(offset + done);
      const size_t begin = (offset + done) % kPageSize, end = std::min<size_t>(begin + length - done, page.size);
      if (lane_shift_ != kOneLane && lane_shift_ != page.lane_shift) page.admit(lane_shift_);
      const int shift = std::countr_zero(begin | (end == page.size ? 0 : end) | kPageSize);
      if (shift < page.shift) page.split(shift);
      if (!kFastPaths && lane_shift_ < page.shift) page.split(lane_shift_);  // no cell stands for several lanes
      const size_t first = begin >> page.shift, last = (end - 1) >> page.shift;
      const Stamp stamp = who_.stamp + lane + static_cast<Stamp>(done >> lane_shift_);
      touch(page, {first, last + 1 - first, offset + done, stamp, page.shift, lane_shift_});
      done += end - begin;
    }
  }

  void touch(Page& page, Cells cells) {
    const size_t begin = cells.first << page.shift, last = begin + (cells.count << page.shift) - 1;
    cells.parts = parts_of(begin, last);
    const Stamp write_floor = std::max(page.write_floor, who_.floor);
    if (!page.written.is_below(write_floor, cells.parts)) check(page, page.writer.get(), cells, write_floor);
    const bool is_narrow = is_atomic(kind_) && (stamps::has_block_scope(who_.stamp) || who_.is_async);
    if (is_atomic(kind_)) {
      page.has_atomics = true;
      page.has_narrow_atomics |= is_narrow;
    }
    if (kind_ != AccessKind::read || page.has_atomics) check(page, page.own, cells, floor_);
    if (page.has_rivals) aside().check_rivals(page, cells);
    if (kind_ == AccessKind::write) {
      fill(page.cells_of(page.writer), cells);
      page.written.add(who_.stamp, floor_, cells.parts);
      page.writes_are_chained = page.sees_all_writes;
    } else {
      remember(page, page.own.of(is_narrow && writes(kind_) ? Chain::kNarrow : kind_), cells);
    }
  }

  [[gnu::noinline]] void check_rivals(Page& page, Cells cells) {
    for (const Chain& chain : page.others) check(page, chain, cells, stamps::first_at(timeline_->floor()));
    if (kind_ != AccessKind::write || !who_.may_know_other_kernels) return;
    // The write stands for them from now on, since the flags that ordered it after them will be forgotten.
    for (Chain& chain : page.others) {
      for (Pair& pair : chain.pairs) {
        for (Stamp* plane : {pair.first.get(), pair.second.get()}) {
          if (plane != nullptr) std::fill_n(plane + cells.first, cells.count, 0);
        }
        pair.summary.crowded &= ~cells.parts;
      }
    }
  }

  void check(const Page& page, const Chain& chain, const Cells& cells, Stamp floor) {
    if (!page.has_atomics && chain.pairs[0].summary.is_below(floor, cells.parts)) return;
    for (size_t index = 0; index < chain.pairs.size(); ++index) {
      const Pair& pair = chain.pairs[index];
      const auto kind = static_cast<AccessKind>(index);
      if (pair.summary.is_below(floor, cells.parts) || !(writes(kind) || writes(kind_))) continue;
      if (is_atomic(kind) && is_atomic(kind_) && !page.has_narrow_atomics) continue;
      check(page, pair.first.get(), cells, floor);
      check(page, pair.second.get(), cells, floor);
    }
  }

  void check(const Page& page, const Stamp* plane, const Cells& cells, Stamp floor) {
    if (plane != nullptr && !are_surely_before(plane, cells, floor)) aside().consult(page, plane, cells, floor);
  }

  bool are_surely_before(const Stamp* plane, const Cells cells, Stamp floor) const {
    const Stamp* earlier = plane + cells.first;
    Stamp all_below = -1;
    for (size_t i = 0; i < cells.count; ++i) all_below &= earlier[i] - floor;
    if (all_below < 0) return true;
    const Accessor who = who_;
    Stamp doubts = 0;
    for (size_t i = 0; i < cells.count; ++i) doubts |= is_surely_before(earlier[i], cells.mine(i), floor, who) ? 0 : 1;
    return doubts == 0;
  }

  // An earlier operation's stamps of one time all get the same answer, unless that depends on the value that each lane
  // stores over them, or on the flags that it has read.
  bool has_one_answer(Stamp earlier) const {
    const Time time = stamps::time(earlier);
    const bool lanes_overwrite =
        lane_shift_ != kOneLane && kind_ == AccessKind::write && stamps::kind(earlier) == AccessKind::write;
    return time < start_ && (!(lanes_overwrite || who_.may_know_other_kernels) || timeline_->is_ordered(time));
  }

  [[gnu::noinline]] void consult(const Page& page, const Stamp* plane, Cells cells, Stamp floor) {
    Time judged = 0;
    for (size_t i = 0; i < cells.count; ++i) {
      const Stamp earlier = plane[cells.first + i];
      if (is_surely_before(earlier, cells.mine(i), floor, who_)) continue;
      const size_t length = std::min(size_t{1} << page.shift, page.size - ((cells.first + i) << page.shift));
      for (size_t at = 0; at < length && stamps::time(earlier) != judged; at += size_t{1} << lane_shift_) {
        if (has_one_answer(earlier)) judged = stamps::time(earlier);
        const auto lane = static_cast<Stamp>(at >> lane_shift_);
        judge_.suspect(earlier + lane, cells.mine(i) + lane, cells.offset + (i << page.shift) + at);
      }
    }
  }

  static void fill(Stamp* plane, const Cells cells) {
    for (size_t i = 0; i < cells.count; ++i) plane[cells.first + i] = cells.mine(i);
  }

  void remember(Page& page, Pair& pair, const Cells cells) {
    const bool is_stale = pair.summary.is_below(floor_, cells.parts);
    pair.summary.add(who_.stamp, floor_, cells.parts);
    Stamp* first = page.cells_of(pair.first);
    if (!who_.may_order_blocks && (cells.parts & ~pair.summary.crowded) == 0) return;
    if (is_stale || are_surely_before(first, cells, floor_)) return fill(first, cells);
    if (who_.block_start != who_.run_start) return aside().remember_when_resumed(page, pair, cells);
    Stamp* __restrict a = first + cells.first;
    Stamp* __restrict b = page.cells_of(pair.second) + cells.first;
    const Accessor who = who_;
    const Stamp floor = floor_;
    for (size_t i = 0; i < cells.count; ++i) {
      const Stamp mine = cells.mine(i);
      const auto holder = [&](Stamp stamp) {
        return Holder{stamp, is_surely_before(stamp, mine, floor, who), stamp >= who.run_start};
      };
      keep_two(a[i], b[i], holder(a[i]), holder(b[i]), mine);
    }
    Stamp lonely = 0;
    for (size_t i = 0; i < cells.count; ++i)
      lonely |= ((a[i] < floor) | (a[i] >= who.run_start) | (b[i] < who.run_start)) ? 1 : 0;
    const size_t begin = cells.first << page.shift, end = begin + (cells.count << page.shift);
    const bool covers_parts = begin % kPartSize == 0 && (end % kPartSize == 0 || end >= page.size);
    if (lonely == 0 && covers_parts) pair.summary.crowded |= cells.parts;
  }

  // For a block that others have interrupted, whose stamps are therefore mixed with theirs in time.
  [[gnu::noinline]] void remember_when_resumed(Page& page, Pair& pair, Cells cells) {
    Accessor uninterrupted = who_;
    uninterrupted.run_start = who_.block_start;
    for (size_t i = 0; i < cells.count; ++i) {
      const Stamp mine = cells.mine(i);
      const auto holder = [&](Stamp stamp) {
        const bool is_own = stamp >= who_.run_start || (stamp >= who_.block_start && judge_.is_own_block(stamp));
        return Holder{stamp, is_surely_before(stamp, mine, floor_, is_own ? uninterrupted : who_), is_own};
      };
      Stamp& first = pair.first[cells.first + i];
      const Holder a = holder(first);
      if (a.is_before) {
        first = mine;
      } else {
        Stamp& second = page.cells_of(pair.second)[cells.first + i];
        keep_two(first, second, a, holder(second), mine);
      }
    }
  }

  AccessHistory& history_;
  const Accessor& who_;
  const Timeline* const timeline_;
  Judge& judge_;
  const AccessKind kind_;
  const int lane_shift_;  // each lane touches 2^lane_shift_ bytes
  const Time start_;
  const Stamp floor_;  // for the operation's own chain
};

AccessHistory::AccessHistory(size_t size) : size_(size) {}
AccessHistory::AccessHistory(AccessHistory&&) noexcept = default;
AccessHistory::~AccessHistory() = default;

void AccessHistory::create_table() { pages_.resize((size_ + kPageSize - 1) / kPageSize); }

void AccessHistory::add(const Footprint& footprint, const Accessor& accessor, const Timeline* timeline, Judge& judge) {
  vectorized<Visit::lanes>()(*this, footprint, accessor, timeline, judge);
}

void AccessHistory::add(size_t offset, size_t length, AccessKind kind, const Timeline& timeline, Judge& judge) {
  const Stamp start = stamps::first_at(timeline.start());
  const Accessor operation{.stamp = stamps::make(timeline.start(), kNoSite, kind, 0),
                           .block_start = start,
                           .run_start = start,
                           .barrier = INT64_MAX};
  Visit(*this, operation, &timeline, judge, kOneLane).many_cells(offset, length, 0);
}

void AccessHistory::add_read(size_t offset, size_t length, Stamp read) {
  struct Unasked final : Judge {
    void suspect(Stamp, Stamp, size_t) override {}
    bool is_own_block(Stamp) const override { return false; }
  } judge;
  const Accessor stranger{
      .stamp = read, .floor = 1, .block_start = INT64_MAX, .run_start = INT64_MAX, .may_order_blocks = true};
  Visit(*this, stranger, nullptr, judge, kOneLane).many_cells(offset, length, 0);
}

bool AccessHistory::is_unwritten_since(Time since, size_t offset, size_t length) const {
  if (last_write_ < since) return true;
  for (size_t begin = offset, end = 0; begin < offset + length; begin = end) {
    end = std::min(offset + length, (begin / kPageSize + 1) * kPageSize);
    const Page* page = pages_[begin / kPageSize].get();
    const uint64_t parts = parts_of(begin % kPageSize, (end - 1) % kPageSize);
    if (page != nullptr && page->may_be_written_since(stamps::first_at(since), parts)) return false;
  }
  return true;
}

void AccessHistory::find_own_writes(const Footprint& footprint, const Timeline& timeline,
                                    const FoundWrite& found) const {
  if (last_write_ < timeline.start()) return;
  const Stamp floor = stamps::first_at(timeline.start());
  // The first write within the bytes, and where; or 0.
  const auto search = [&](size_t begin, size_t end) -> std::pair<Stamp, size_t> {
    for (size_t at = begin; at < end;) {
      const Page* page = pages_[at / kPageSize].get();
      const size_t stop = std::min(end, (at / kPageSize + 1) * kPageSize);
      if (page != nullptr && page->may_be_written_since(floor, parts_of(at % kPageSize, (stop - 1) % kPageSize))) {
        for (; at < stop; at = ((at >> page->shift) + 1) << page->shift) {
          if (const Stamp write = page->write_at(at % kPageSize); write >= floor) return {write, at};
        }
      }
      at = stop;
    }
    return {0, end};
  };
  footprint.for_each_run(footprint.lanes, [&](int first, int count) {
    const size_t begin = footprint.offset(first);
    if (search(begin, begin + size_t{footprint.size} * count).first == 0) return;
    for (int lane = first; lane < first + count; ++lane) {
      const auto [write, offset] = search(footprint.offset(lane), footprint.offset(lane) + footprint.size);
      if (write != 0) found(write, lane, offset);
    }
  });
}

void AccessHistory::find_writes(size_t offset, size_t length, Time since, const Found& found) const {
  if (last_write_ >= since) find(true, offset, length, since, found);
}

void AccessHistory::find_reads(size_t offset, size_t length, Time since, const Found& found) const {
  find(false, offset, length, since, found);
}

void AccessHistory::find(bool wants_writes, size_t offset, size_t length, Time since, const Found& found) const {
  if (pages_.empty()) return;
  const Stamp floor = stamps::first_at(since);
  for (size_t begin = offset, end = 0; begin < offset + length; begin = end) {
    end = std::min(offset + length, (begin / kPageSize + 1) * kPageSize);
    const Page* page = pages_[begin / kPageSize].get();
    if (page == nullptr) continue;
    const auto search = [&](const Plane& plane, const Summary& summary) {
      if (!plane || summary.latest < floor) return;
      const int step = std::min(page->shift, page->lane_shift);
      for (size_t at = begin; at < end; at = ((at >> step) + 1) << step) {
        const Stamp first = plane[at % kPageSize >> page->shift];
        if (first >= floor) found(first + static_cast<Stamp>(at % (size_t{1} << page->shift) >> page->lane_shift), at);
      }
    };
    const auto search_chain = [&](const Chain& chain) {
      for (size_t index = 0; index < chain.pairs.size(); ++index) {
        if (writes(static_cast<AccessKind>(index)) != wants_writes) continue;
        search(chain.pairs[index].first, chain.pairs[index].summary);
        search(chain.pairs[index].second, chain.pairs[index].summary);
      }
    };
    if (wants_writes) search(page->writer, page->written);
    search_chain(page->own);
    std::ranges::for_each(page->others, search_chain);
  }
}

std::vector<std::pair<size_t, size_t>> AccessHistory::touched_pages() const {
  std::vector<std::pair<size_t, size_t>> stretches;
  for (size_t index = 0; index < pages_.size(); ++index) {
    if (!pages_[index]) continue;
    if (index == 0 || !pages_[index - 1]) stretches.emplace_back(index * kPageSize, 0);
    stretches.back().second += pages_[index]->size;
  }
  return stretches;
}

size_t AccessHistory::shadow_bytes() const {
  size_t bytes = pages_.capacity() * sizeof(pages_[0]);
  for (const std::unique_ptr<Page>& page : pages_) {
    if (!page) continue;
    bytes += sizeof(Page) + page->others.capacity() * sizeof(Chain);
    Page::for_each_plane(*page, [&](const Plane&) { bytes += page->cells() * sizeof(Stamp); });
  }
  return bytes;
}

}  // namespace lockstep::vgpu
