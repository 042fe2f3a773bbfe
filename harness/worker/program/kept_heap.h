#pragma once

#include <cstdint>

namespace lockstep {

// Makes malloc keep and reuse all that is freed. Giving memory back, only to fault it in again, would take a good part
// of a small case's time, and make a long case's grow faster than its work.
class KeptHeap {
 public:
  KeptHeap();

  // For between cases: gives back what is free, once the process has grown much since the last time.
  void trim_if_grown();

 private:
  int64_t bytes_after_trim_ = 0;
};

}  // namespace lockstep
