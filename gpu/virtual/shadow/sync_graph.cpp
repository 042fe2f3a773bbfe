#include "gpu/virtual/shadow/sync_graph.h"

#include <algorithm>
#include <utility>

#include "support/error.h"

namespace lockstep::vgpu {
namespace {

constexpr size_t kMostNodes = 1 << 26;

bool release_covers(const SyncGraph::Release& release, Stamp access, Time launch) {
  if (release.launch != launch) return false;
  const Time time = stamps::time(access);
  const uint32_t thread = stamps::thread(access);
  if (time < release.block_time || access == release.store) return true;
  if (thread / kWarpSize != release.warp) return false;
  if (time < release.warp_time) return true;
  if (!has_lane(release.lanes, static_cast<int>(thread % kWarpSize))) return false;
  const AccessKind kind = stamps::kind(access);
  return time < release.lane_time || (is_atomic(kind) && time < release.atomic_time) ||
         (!writes(kind) && time < release.read_time);
}

}  // namespace

SyncGraph::Node SyncGraph::add(const Release& release, Node a, Node b) {
  if (entries_.size() >= kMostNodes) {
    throw could_not_check("One launch made more than 67 million fences and acquires. Try it at a smaller size.");
  }
  Time horizon = std::max({release.block_time, release.warp_time, release.lane_time, release.atomic_time,
                           release.read_time, stamps::time(release.store) + 1});
  for (const Node parent : {a, b}) {
    if (parent != kNothing) horizon = std::max(horizon, entries_[parent - 1].horizon);
  }
  const bool is_inherited = release.launch != 0 || (release.lanes == 0 && inherited(a) == a && inherited(b) == b);
  const Node of_parents = is_inherited ? kNothing : join(inherited(a), inherited(b));
  const auto node = static_cast<Node>(entries_.size() + 1);
  entries_.push_back(
      {.release = release, .parents = {a, b}, .horizon = horizon, .inherited = is_inherited ? node : of_parents});
  return node;
}

SyncGraph::Node SyncGraph::adopt(const SyncGraph& other, Time launch, Node node, Time since) {
  const auto identity = [&](Node theirs) {
    const uint64_t adopted = other.entries_[theirs - 1].identity;
    return adopted != 0 ? adopted : launch * 2 * kMostNodes + theirs;
  };
  const auto is_needed = [&](Node theirs) { return theirs != kNothing && other.entries_[theirs - 1].horizon > since; };
  const auto ours = [&](Node theirs) { return is_needed(theirs) ? adopted_.at(identity(theirs)) : kNothing; };
  std::vector<Node> missing;
  const auto want = [&](Node theirs) {
    if (is_needed(theirs) && adopted_.try_emplace(identity(theirs)).second) missing.push_back(theirs);
  };
  want(node);
  for (size_t next = 0; next < missing.size(); ++next) {
    for (const Node parent : other.entries_[missing[next] - 1].parents) want(parent);
  }
  std::ranges::sort(missing);  // parents first
  for (const Node theirs : missing) {
    const Entry& entry = other.entries_[theirs - 1];
    Release release = entry.release;
    if (release.launch == 0) release.launch = launch;
    adopted_[identity(theirs)] = add(release, ours(entry.parents[0]), ours(entry.parents[1]));
    entries_.back().identity = identity(theirs);
  }
  return ours(node);
}

SyncGraph::Node SyncGraph::release(const Release& release, Node known) { return add(release, known, kNothing); }

SyncGraph::Node SyncGraph::join(Node a, Node b) {
  const auto [older, newer] = std::minmax(a, b);
  if (older == kNothing || older == newer) return newer;
  const auto has_parent = [&](Node node, Node parent) {
    return entries_[node - 1].parents[0] == parent || entries_[node - 1].parents[1] == parent;
  };
  if (has_parent(newer, older)) return newer;
  const auto last = static_cast<Node>(entries_.size());  // lanes often ask for the same join one after another
  return has_parent(last, a) && has_parent(last, b) ? last : add({}, a, b);
}

void SyncGraph::reach(Search& search, Node node) {
  if (node == kNothing) return;
  Entry& entry = entries_[node - 1];
  if (std::exchange(entry.reached_by[&search - searches_.data()], search.number) == search.number) return;
  ++searched_;
  // Of an earlier launch, the likeliest answer lies in what was adopted last, whatever its time.
  search.frontier.emplace(inherited(search.root) == search.root ? stamps::kLastTime : entry.horizon, node);
}

SyncGraph::Search& SyncGraph::search_from(Node root) {
  searches_.resize(kSearches);
  auto search = std::ranges::find(searches_, root, &Search::root);
  // A thread that polls flag after flag of an earlier launch asks of each whether it knows of it, and mostly does not.
  if (search == searches_.end() && inherited(root) == root) {
    search = std::ranges::find_if(searches_, [&](const Search& other) {
      return other.root != kNothing && other.frontier.empty() &&
             std::ranges::count(entries_[root - 1].parents, other.root) != 0;
    });
    if (search != searches_.end()) reach(*search, search->root = root);
  }
  if (search == searches_.end()) {
    search = std::ranges::min_element(searches_, {}, &Search::last_use);
    *search = {.root = root, .number = search->number + 1};
    reach(*search, root);
  }
  search->last_use = ++questions_;
  return *search;
}

bool SyncGraph::covers(Node known, uint64_t block, Stamp access, Time launch) {
  const Time time = stamps::time(access);
  if (launch != 0) known = inherited(known);
  if (known == kNothing || entries_[known - 1].horizon <= time) return false;
  Search& search = search_from(known);
  for (const Node node : search.seen_by_block[block]) {
    if (release_covers(entries_[node - 1].release, access, launch)) return true;
  }
  while (!search.frontier.empty() && search.frontier.top().first > time) {
    const Node node = search.frontier.top().second;
    search.frontier.pop();
    const Entry& entry = entries_[node - 1];
    for (const Node parent : entry.parents) reach(search, parent);
    if (entry.release.lanes == 0) continue;
    search.seen_by_block[entry.release.block].push_back(node);
    if (entry.release.block == block && release_covers(entry.release, access, launch)) return true;
  }
  return false;
}

}  // namespace lockstep::vgpu
