#include "gpu/virtual/shadow/defined_bytes.h"

#include <algorithm>
#include <bit>
#include <new>

#include "support/vectors.h"

namespace lockstep::vgpu {
namespace {

constexpr uint64_t kOnes = ~uint64_t{0};
// Shared arrays change state in every block, and are not worth allocating for each time.
constexpr size_t kMostWordsKept = 4096;

// Gives how many of the bits from `first` to `last` changed. A word that stays is not written, so its page may stay
// unmapped.
LOCKSTEP_VECTORIZED size_t assign_bits(uint64_t* words, size_t first, size_t last, uint64_t wanted) {
  size_t changes = 0;
  uint64_t span = kOnes << first % 64;
  for (size_t index = first / 64; index <= last / 64; ++index, span = kOnes) {
    if (index == last / 64) span &= kOnes >> (63 - last % 64);
    const uint64_t changed = (words[index] ^ wanted) & span;
    if (changed != 0) words[index] ^= changed;
    changes += std::popcount(changed);
  }
  return changes;
}

}  // namespace

size_t DefinedBytes::run_length(size_t offset, size_t length, bool defined) const {
  if (!is_mixed()) return all() == defined ? length : 0;
  for (size_t at = offset; at < offset + length; at += 64 - at % 64) {
    const uint64_t others = (defined ? ~word(at) : word(at)) >> at % 64;
    if (others != 0) return std::min(length, at - offset + std::countr_zero(others));
  }
  return length;
}

// A mixed object comes here only for bytes in several words.
bool DefinedBytes::has_all_in_full(size_t offset, size_t length) const {
  if (!is_mixed() || length == 0) return all() || length == 0;
  const size_t last = offset + length - 1;
  uint64_t missing = (~word(offset) & kOnes << offset % 64) | (~word(last) & kOnes >> (63 - last % 64));
  for (size_t index = offset / 64 + 1; index < last / 64; ++index) missing |= ~(changes_[index] ^ start_);
  return missing == 0;
}

std::optional<size_t> DefinedBytes::first_undefined(size_t offset, size_t length) const {
  const size_t defined = run_length(offset, length, true);
  return defined == length ? std::nullopt : std::optional(defined);
}

Origin DefinedBytes::origin(size_t offset) const {
  if (has(offset)) return kDefined;
  if (origins_.empty()) return kNeverWritten;
  const OriginPage& page = origins_[offset / kPageSize];
  return page.each ? page.each[offset % kPageSize] : page.all;
}

std::vector<UndefinedRun> DefinedBytes::undefined_runs(size_t offset, size_t length) const {
  std::vector<UndefinedRun> runs;
  for (size_t at = offset, end = offset + length; (at += run_length(at, end - at, true)) < end;) {
    for (const size_t stop = at + run_length(at, end - at, false); at < stop;) {
      const size_t alike = origins_.empty() ? size_ : origins_[at / kPageSize].each ? 1 : kPageSize - at % kPageSize;
      const UndefinedRun run{at, std::min(alike, stop - at), origin(at)};
      if (!runs.empty() && runs.back().address + runs.back().size == at && runs.back().origin == run.origin) {
        runs.back().size += run.size;
      } else {
        runs.push_back(run);
      }
      at += run.size;
    }
  }
  return runs;
}

void DefinedBytes::begin_mixing() {
  start_ = all() ? kOnes : 0;
  if (changes_) {
    std::fill_n(changes_.get(), words(), 0);
    return;
  }
  changes_.reset(static_cast<uint64_t*>(std::calloc(words(), sizeof(uint64_t))));
  if (!changes_) throw std::bad_alloc();
}

void DefinedBytes::set_bits(size_t offset, size_t length, bool defined) {
  if (length == 0 || undefined_ == (defined ? 0 : size_)) return;
  if (length == size_) {
    undefined_ = defined ? 0 : size_;
  } else {
    if (!is_mixed()) begin_mixing();
    const size_t changes = assign_bits(changes_.get(), offset, offset + length - 1, defined ? ~start_ : start_);
    undefined_ = defined ? undefined_ - changes : undefined_ + changes;
  }
  if (is_mixed()) return;
  if (words() > kMostWordsKept) changes_.reset();
  if (all()) origins_.clear();
}

void DefinedBytes::set_origins(size_t offset, size_t length, Origin origin) {
  if (origin == kNeverWritten && length == size_) origins_.clear();
  if (origin == kNeverWritten && origins_.empty()) return;
  origins_.resize((size_ + kPageSize - 1) / kPageSize);
  for (size_t at = offset, end = offset + length; at < end;) {
    OriginPage& page = origins_[at / kPageSize];
    const size_t begin = at % kPageSize, page_size = std::min(kPageSize, size_ - (at - begin));
    const size_t count = std::min(page_size - begin, end - at);
    if (count == page_size) {
      page = {origin, nullptr};
    } else if (page.each || page.all != origin) {
      if (!page.each) {
        page.each = std::make_unique_for_overwrite<Origin[]>(page_size);
        std::fill_n(page.each.get(), page_size, page.all);
      }
      std::fill_n(&page.each[begin], count, origin);
    }
    at += count;
  }
}

void DefinedBytes::set_in_full(size_t offset, size_t length, bool defined) {
  if (defined) return set_bits(offset, length, true);
  set_undefined(offset, length, kNeverWritten);
}

void DefinedBytes::set_undefined(size_t offset, size_t length, Origin origin) {
  set_bits(offset, length, false);
  set_origins(offset, length, origin);
}

size_t DefinedBytes::shadow_bytes() const {
  size_t bytes = (changes_ ? words() * sizeof(uint64_t) : 0) + origins_.capacity() * sizeof(OriginPage);
  for (const OriginPage& page : origins_) bytes += page.each ? std::min(kPageSize, size_) * sizeof(Origin) : 0;
  return bytes;
}

}  // namespace lockstep::vgpu
