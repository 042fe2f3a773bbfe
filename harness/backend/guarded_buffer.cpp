#include "harness/backend/guarded_buffer.h"

#include <xxhash.h>

#include <algorithm>

namespace lockstep {
namespace {

constexpr size_t kChunk = size_t{1} << 22;

}  // namespace

GuardedBuffer::GuardedBuffer(Device& device, std::string name, size_t bytes, Poison poison, size_t shift)
    : device_(device),
      name_(std::move(name)),
      size_(bytes),
      before_(kGuardBytes + shift),
      poison_(poison),
      memory_(device.allocate(allocated(), name_)) {
  device_.fill(memory_, allocated(), poison_byte());
  device_.mark(data(), size_, Mark::undefined);
  mark_guards(Mark::inaccessible);
}

GuardedBuffer::~GuardedBuffer() { device_.release(memory_, allocated()); }

size_t GuardedBuffer::allocated() const { return before_ + size_ + kGuardBytes; }

void GuardedBuffer::mark_guards(Mark mark) const {
  device_.mark(memory_, before_, mark);
  device_.mark(data() + size_, kGuardBytes, mark);
}

void GuardedBuffer::poison() {
  device_.fill(data(), size_, poison_byte());
  device_.mark(data(), size_, Mark::undefined);
}

uint64_t GuardedBuffer::checksum() const {
  std::vector<std::byte> chunk;
  uint64_t hash = 0;
  for (size_t begin = 0; begin < size_; begin += kChunk) {
    chunk.resize(std::min(kChunk, size_ - begin));
    device_.download(chunk, data() + begin);
    hash = XXH3_64bits_withSeed(chunk.data(), chunk.size(), hash);
  }
  return hash;
}

std::optional<int64_t> GuardedBuffer::damaged_guard() const {
  std::vector<std::byte> before(before_), after(kGuardBytes);
  mark_guards(Mark::accessible);
  device_.download(before, memory_);
  device_.download(after, data() + size_);
  mark_guards(Mark::inaccessible);

  const auto changed = [poison = poison_byte()](std::byte value) { return value != poison; };
  if (const auto found = std::find_if(after.begin(), after.end(), changed); found != after.end()) {
    return static_cast<int64_t>(size_) + (found - after.begin());
  }
  if (const auto found = std::find_if(before.rbegin(), before.rend(), changed); found != before.rend()) {
    return -1 - (found - before.rbegin());
  }
  return std::nullopt;
}

}  // namespace lockstep
