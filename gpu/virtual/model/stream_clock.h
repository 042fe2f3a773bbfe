#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace lockstep::vgpu {

// The machine's logical time. It only grows, and no two operations share a moment.
using Time = uint64_t;

// Streams are numbered from 0 by the runtime. Clocks are dense, so numbers should stay small.
using StreamId = uint32_t;

// What a stream, an event or a host thread is ordered after: a vector clock over streams. The machine advances a
// stream's clock as it runs work there. The runtime only copies clocks (recording an event) and joins them (waiting).
class StreamClock {
 public:
  Time of(StreamId stream) const { return stream < times_.size() ? times_[stream] : 0; }

  StreamId streams() const { return static_cast<StreamId>(times_.size()); }

  void advance(StreamId stream, Time time) {
    if (stream >= times_.size()) times_.resize(stream + 1);
    times_[stream] = std::max(times_[stream], time);
  }

  void join(const StreamClock& other) {
    if (other.times_.size() > times_.size()) times_.resize(other.times_.size());
    for (size_t i = 0; i < other.times_.size(); ++i) times_[i] = std::max(times_[i], other.times_[i]);
  }

 private:
  std::vector<Time> times_;
};

}  // namespace lockstep::vgpu
