#include "reference/arrays/buffer.h"

#include <array>
#include <bit>
#include <new>
#include <vector>

namespace lockstep {
namespace {

constexpr std::align_val_t kAlignment{64};
constexpr size_t kLargestKept = size_t{4} << 20;
#ifdef __SANITIZE_ADDRESS__
constexpr size_t kMostKept = 0;  // reuse would hide a stale pointer
#else
constexpr size_t kMostKept = size_t{48} << 20;
#endif

// Released blocks, by size rounded up to a power of two.
class SpareBlocks {
 public:
  ~SpareBlocks() {
    for (const std::vector<void*>& blocks : by_size_) {
      for (void* block : blocks) operator delete(block, kAlignment);
    }
  }

  void* take(size_t bytes) {
    const size_t rounded = std::bit_ceil(bytes);
    std::vector<void*>& blocks = by_size_[std::countr_zero(rounded)];
    if (blocks.empty()) return operator new(rounded, kAlignment);
    void* block = blocks.back();
    blocks.pop_back();
    kept_ -= rounded;
    return block;
  }

  void keep(void* block, size_t bytes) {
    const size_t rounded = std::bit_ceil(bytes);
    std::vector<void*>& blocks = by_size_[std::countr_zero(rounded)];
    if (kept_ + rounded > kMostKept || blocks.size() == kMostOfASize) return operator delete(block, kAlignment);
    blocks.push_back(block);
    kept_ += rounded;
  }

 private:
  static constexpr size_t kMostOfASize = 512;
  std::array<std::vector<void*>, std::bit_width(kLargestKept)> by_size_;
  size_t kept_ = 0;
};

thread_local SpareBlocks spare_blocks;

}  // namespace

std::unique_ptr<void, ReleaseBlock> acquire_block(size_t bytes) {
  return {bytes <= kLargestKept ? spare_blocks.take(bytes) : operator new(bytes, kAlignment), ReleaseBlock{bytes}};
}

void ReleaseBlock::operator()(void* block) const {
  if (borrowed) return;
  if (bytes <= kLargestKept) {
    spare_blocks.keep(block, bytes);
  } else {
    operator delete(block, kAlignment);
  }
}

}  // namespace lockstep
