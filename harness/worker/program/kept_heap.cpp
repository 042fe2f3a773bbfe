#include "harness/worker/program/kept_heap.h"

#include <malloc.h>
#include <unistd.h>

#include <fstream>

namespace lockstep {
namespace {

int64_t resident_bytes() {
  int64_t mapped_pages = 0, resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * getpagesize();
}

}  // namespace

KeptHeap::KeptHeap() {
  constexpr int kNever = -1;
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, kNever);
}

void KeptHeap::trim_if_grown() {
  constexpr int64_t kMostGrowth = int64_t{64} << 20;
  if (resident_bytes() - bytes_after_trim_ < kMostGrowth) return;
  malloc_trim(0);
  bytes_after_trim_ = resident_bytes();
}

}  // namespace lockstep
