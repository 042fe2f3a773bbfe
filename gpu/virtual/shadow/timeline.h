#pragma once

#include <deque>
#include <memory>

#include "gpu/virtual/findings/code_map.h"
#include "gpu/virtual/model/stream_clock.h"

namespace lockstep::vgpu {

// The operations that have run, one after another in time, and which of them the current one is ordered after.
// Only the latest kRemembered are kept; older ones count as ordered before everything.
class Timeline {
 public:
  static constexpr size_t kRemembered = 1 << 18;

  struct Entry {
    Time start;
    StreamId stream;
    std::shared_ptr<const CodeMap> code;
    HostPlace place;  // where it was queued
    // In a rerun, an operation has an entry for each of its turns, and a stream of its own.
    Time operation = start;  // the start of its first
    StreamId shown_stream = stream;
  };

  void begin(StreamId stream, StreamClock& clock, std::shared_ptr<const CodeMap> code);
  // For the current entry, in a rerun.
  void set_identity(Time operation, StreamId shown_stream);
  void end();
  void forget();

  Time now() const { return now_; }
  Time tick();

  const Entry& current() const { return entries_.back(); }
  Time start() const { return start_; }
  const StreamClock& clock() const { return *clock_; }
  // Everything before this is ordered before the current operation.
  Time floor() const { return floor_; }
  // For a time before start().
  bool is_ordered(Time time) const { return time < floor_ || clock_->of(entry_at(time).stream) >= time; }
  // For a time from floor() on.
  const Entry& entry_at(Time time) const;

  // A bulk reduction has a time to itself, by which its stamps are told from those of a thread's atomics.
  void note_bulk_reduction();
  bool is_bulk_reduction(Time time) const;

 private:
  std::deque<Entry> entries_;
  std::deque<Time> bulk_reductions_;
  StreamClock latest_;  // the end of each stream's last operation
  StreamId streams_ = 0;
  StreamClock* clock_ = nullptr;
  Time now_ = 0, start_ = 0, floor_ = 0;
};

}  // namespace lockstep::vgpu
