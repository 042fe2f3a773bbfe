// The happens-before order that fences, flags and partial barriers make, within a launch and between launches.
//
// How it works. Vector clocks over a million threads would be too large to copy, so what a thread knows is one node of
// a graph. A release adds a node that covers the releaser's earlier accesses and points to what it knew. A thread that
// observes it joins two nodes. Both take constant time. The graph is searched only when two accesses would otherwise
// race, from the newest node back to the time of the earlier access. checks/ordering.cpp says what releases, observes
// and acquires.
//
// Launches that share flags use each other's nodes. Each node also names the part of what it covers that came from
// other launches, so a question about one of those does not search the current one's history.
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
    Time launch = 0;       // if the accesses are those of another launch, when that began
  };

  // Names the launch that makes nodes and asks questions from now on, by when it began.
  void set_launch(Time start);
  // `known` is what the releasing threads had observed themselves.
  Node release(const Release& release, Node known);
  Node join(Node a, Node b);
  bool covers(Node known, uint64_t block, Stamp access, Time launch = 0);

  // Nothing, unless it covers some access after that time.
  Node if_later_than(Time time, Node node) const { return holds(node) && at(node).horizon > time ? node : kNothing; }
  // The part of it that other launches have made known.
  Node inherited(Node node) const {
    return !holds(node) ? kNothing : at(node).maker == launch_ ? at(node).inherited : node;
  }

  // Nodes are numbered in order. Those that are forgotten cover nothing.
  Node newest() const { return forgotten_ + static_cast<Node>(entries_.size()); }
  void forget_until(Node last);
  void forget_after(Node last);  // their numbers are used again

 private:
  // One access may ask of what its thread knows, of what its block has acquired in either scope, and of an older state.
  static constexpr size_t kSearches = 4;

  struct Entry {
    Release release;
    Node parents[2] = {kNothing, kNothing};
    Time horizon = 0;  // nothing from here on is covered by this node or those behind it
    std::array<uint32_t, kSearches> reached_by{};
    Node inherited = kNothing;
    Time maker = 0;
  };

  // It goes back in time only as far as its questions have needed.
  struct Search {
    Node root = kNothing;
    uint32_t number = 0;
    uint64_t last_use = 0;
    std::vector<Node> frontier;
    std::priority_queue<std::pair<Time, Node>> postponed;  // by horizon
    std::unordered_map<uint64_t, std::vector<Node>> seen_by_block;
  };

  bool holds(Node node) const { return node > forgotten_; }
  const Entry& at(Node node) const { return entries_[node - forgotten_ - 1]; }
  bool covers_itself(Node node, Stamp access, Time launch) const;
  Node add(const Release& release, Node a, Node b);
  Search& search_from(Node root);
  void reach(Search& search, Node node);
  void end_searches();

  std::vector<Entry> entries_;
  std::vector<Search> searches_;  // the latest
  Node forgotten_ = kNothing, launch_began_after_ = kNothing;
  Time launch_ = 0;
  uint64_t questions_ = 0;
};

}  // namespace lockstep::vgpu
