// What the checks remember of a launch's asynchronous work and proxy fences.
#pragma once

#include <map>
#include <vector>

#include "gpu/virtual/memory/async_ledger.h"
#include "gpu/virtual/shadow/sync_graph.h"

namespace lockstep::vgpu {

// A point in one thread's run. Its stamp is 0 until it has come.
struct Moment {
  uint64_t block = 0;
  Stamp stamp = 0;
};

// A bulk copy, one lane's st.async, or those wgmma of one line that a warp commits together.
struct AsyncWork {
  enum class Kind : uint8_t { signalling_copy, grouped_copy, store, product };

  Kind kind;
  Site site;
  uint64_t block;
  uint32_t thread;
  Time issued;
  Moment shared_done, global_done;  // where a thread first learnt that it had finished with that memory
  uint64_t knowing_block = 0;
  uint32_t knowing_warps = 0;  // of that block, those whose every lane is known to come after `shared_done`
};

// The ways into memory that a proxy fence can open to what threads have written, a bit for each.
enum class Proxy : uint8_t { async_shared = 1, async_global = 2, tensor_map = 4 };

struct ProxyFence {
  uint32_t proxies;
  uint32_t warp;
  LaneMask lanes;
  Time time;
  // What its first lane came after.
  Time barrier_time, synced;
  SyncGraph::Node known;
};

struct AsyncOrder {
  std::vector<AsyncWork> works;                        // in order of issue
  std::map<uint64_t, std::vector<ProxyFence>> fences;  // by block, in order of time
  const std::byte* stored_bytes = nullptr;             // what the bulk store that is being checked will write

  AsyncWork& work(WorkId id) { return works[id - 1]; }
};

}  // namespace lockstep::vgpu
