// The happens-before order that fences, flags and partial barriers make within one launch.
//
// How it works. Vector clocks over a million threads would be too large to copy, so what a thread knows is one node of
// a graph. A release adds a node that covers the releaser's earlier accesses and points to what it knew. A thread that
// observes it joins two nodes. Both take constant time. The graph is searched only when two accesses would otherwise
// race, from the newest node back to the time of the earlier access. checks/ordering.cpp says what releases, observes
// and acquires.
//
// A launch that overlaps earlier ones adopts nodes from their graphs. Each node also names the adopted part of what it
// covers, so a question about an earlier launch does not search this one's history.
//
// Source. The order is a simplified form of the one in the chapter "Memory Consistency Model" of the PTX manual.
//
// What it can miss:
// - The order is that of this run. A lock that happened to be taken in one order hides a race that the other shows.
// - Memory has one copy, so no load gives a stale value.
#pragma once

#include <array>
#include <cstdint>
#include <queue>
#include <unordered_map>
#include <vector>

#include "gpu/virtual/model/lane_mask.h"
#include "gpu/virtual/shadow/stamp.h"

namespace lockstep::vgpu {

class SyncGraph {
 public:
  using Node = uint32_t;
  static constexpr Node kNothing = 0;

  // The accesses that a release makes known: each time is the first that is not covered.
  struct Release {
    uint64_t block = 0;
    Time block_time = 0;  // for all of the block
    uint32_t warp = 0;
    Time warp_time = 0;  // for all of that warp
    LaneMask lanes = 0;
    Time lane_time = 0;    // for those lanes of it
    Time atomic_time = 0;  // for those lanes' atomic accesses, such as the one that raised the flag
    Time read_time = 0;    // for those lanes' reads
    Stamp store = 0;       // one volatile store, which whoever reads its value is ordered after
    Time launch = 0;       // if the accesses are those of an earlier launch, when that began
  };

  // `known` is what the releasing threads had observed themselves.
  Node release(const Release& release, Node known);
  Node join(Node a, Node b);
  bool covers(Node known, uint64_t block, Stamp access, Time launch = 0);

  size_t size() const { return entries_.size(); }
  uint64_t searched() const { return searched_; }  // nodes, by all questions together

  // A node that covers, from `since` on, what `node` does in the graph of the launch that began at `launch`.
  Node adopt(const SyncGraph& other, Time launch, Node node, Time since);
  // The part of it that is about earlier launches.
  Node inherited(Node node) const { return node == kNothing ? kNothing : entries_[node - 1].inherited; }

 private:
  // One access may ask of what its thread knows, of what its block has acquired in either scope, and of an older state.
  static constexpr size_t kSearches = 4;

  struct Entry {
    Release release;
    Node parents[2] = {kNothing, kNothing};
    Time horizon = 0;  // nothing from here on is covered by this node or those behind it
    std::array<uint32_t, kSearches> reached_by{};
    Node inherited = kNothing;
    uint64_t identity = 0;  // if it was adopted: the launch that made it, and its number there
  };

  // It goes back in time only as far as its questions have needed.
  struct Search {
    Node root = kNothing;
    uint32_t number = 0;
    uint64_t last_use = 0;
    std::priority_queue<std::pair<Time, Node>> frontier;
    std::unordered_map<uint64_t, std::vector<Node>> seen_by_block;
  };

  Node add(const Release& release, Node a, Node b);
  Search& search_from(Node root);
  void reach(Search& search, Node node);

  std::vector<Entry> entries_;                  // node 1 comes first
  std::vector<Search> searches_;                // the latest
  std::unordered_map<uint64_t, Node> adopted_;  // by identity, so that a node which comes by two ways is held once
  uint64_t questions_ = 0, searched_ = 0;
};

}  // namespace lockstep::vgpu
