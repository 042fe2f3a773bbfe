#include "gpu/virtual/shadow/timeline.h"

#include <algorithm>

#include "gpu/virtual/findings/host_place.h"
#include "gpu/virtual/shadow/stamp.h"
#include "support/error.h"

namespace lockstep::vgpu {

void Timeline::begin(StreamId stream, StreamClock& clock, std::shared_ptr<const CodeMap> code) {
  start_ = tick();
  clock_ = &clock;
  clock.advance(stream, latest_.of(stream));
  streams_ = std::max(streams_, stream + 1);
  if (entries_.size() == kRemembered) entries_.pop_front();
  entries_.push_back({start_, stream, std::move(code), current_host_place()});

  const Time oldest = entries_.front().start;
  while (!bulk_reductions_.empty() && bulk_reductions_.front() < oldest) bulk_reductions_.pop_front();
  floor_ = start_;
  for (StreamId other = 0; other < streams_; ++other) {
    const Time unseen = std::max(clock.of(other) + 1, oldest);
    if (unseen <= latest_.of(other)) floor_ = std::min(floor_, unseen);
  }
}

void Timeline::set_identity(Time operation, StreamId shown_stream) {
  entries_.back().operation = operation;
  entries_.back().shown_stream = shown_stream;
}

void Timeline::end() {
  clock_->advance(current().stream, now_);
  latest_.advance(current().stream, now_);
  clock_ = nullptr;
}

void Timeline::forget() {
  entries_.clear();
  bulk_reductions_.clear();
  latest_ = {};
  streams_ = 0;
}

Time Timeline::tick() {
  if (now_ + 1 == stamps::kLastTime) {
    throw could_not_check(
        "The virtual GPU's clock has run out after 34 billion barriers and shuffles. Split the run into several.");
  }
  return ++now_;
}

const Timeline::Entry& Timeline::entry_at(Time time) const {
  const auto starts_later = [](Time moment, const Entry& entry) { return moment < entry.start; };
  return *--std::upper_bound(entries_.begin() + 1, entries_.end(), time, starts_later);
}

void Timeline::note_bulk_reduction() { bulk_reductions_.push_back(now_); }

bool Timeline::is_bulk_reduction(Time time) const {
  return std::binary_search(bulk_reductions_.begin(), bulk_reductions_.end(), time);
}

}  // namespace lockstep::vgpu
