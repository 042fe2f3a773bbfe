#include "gpu/virtual/shadow/sync_graph.h"

#include <algorithm>
#include <utility>

#include "support/error.h"

namespace lockstep::vgpu {
namespace {

constexpr size_t kMostNodes = 1 << 26;

bool release_covers(const SyncGraph::Release& release, Stamp access) {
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

void SyncGraph::set_launch(Time start) {
  launch_ = start;
  launch_began_after_ = newest();
}

SyncGraph::Node SyncGraph::add(const Release& release, Node a, Node b) {
  if (newest() - launch_began_after_ >= kMostNodes) {
    throw could_not_check("One launch made more than 67 million fences and acquires. Try it at a smaller size.");
  }
  Time horizon = std::max({release.block_time, release.warp_time, release.lane_time, release.atomic_time,
                           release.read_time, stamps::time(release.store) + 1});
  for (const Node parent : {a, b}) {
    if (holds(parent)) horizon = std::max(horizon, at(parent).horizon);
  }
  const auto is_whole = [&](Node parent) { return !holds(parent) || inherited(parent) == parent; };
  const bool is_inherited = release.launch != 0 || (release.lanes == 0 && is_whole(a) && is_whole(b));
  const Node of_parents = is_inherited ? kNothing : join(inherited(a), inherited(b));
  const Node node = newest() + 1;
  entries_.push_back({.release = release,
                      .parents = {a, b},
                      .horizon = horizon,
                      .inherited = is_inherited ? node : of_parents,
                      .maker = launch_});
  return node;
}

SyncGraph::Node SyncGraph::release(const Release& release, Node known) { return add(release, known, kNothing); }

SyncGraph::Node SyncGraph::join(Node a, Node b) {
  const auto [older, newer] = std::minmax(a, b);
  if (!holds(older) || older == newer) return newer;
  const auto has_parent = [&](Node node, Node parent) {
    return at(node).parents[0] == parent || at(node).parents[1] == parent;
  };
  if (has_parent(newer, older)) return newer;
  const Node last = newest();  // lanes often ask for the same join one after another
  return has_parent(last, a) && has_parent(last, b) ? last : add({}, a, b);
}

// The nodes that stay have to move, so this waits until most can go.
void SyncGraph::forget_until(Node last) {
  if (last <= forgotten_ || last - forgotten_ < entries_.size() / 2) return;
  entries_ = std::vector(entries_.begin() + (last - forgotten_), entries_.end());
  forgotten_ = last;
  end_searches();
}

void SyncGraph::forget_after(Node last) {
  constexpr size_t kSpareEntries = 1 << 12;
  if (last == newest()) return;
  entries_.resize(last - forgotten_);
  if (entries_.capacity() > 4 * entries_.size() + kSpareEntries) entries_.shrink_to_fit();
  end_searches();
}

void SyncGraph::end_searches() {
  for (Search& search : searches_) search = {.number = search.number};
}

void SyncGraph::reach(Search& search, Node node) {
  if (!holds(node)) return;
  uint32_t& reached_by = entries_[node - forgotten_ - 1].reached_by[&search - searches_.data()];
  if (std::exchange(reached_by, search.number) != search.number) search.frontier.push_back(node);
}

SyncGraph::Search& SyncGraph::search_from(Node root) {
  searches_.resize(kSearches);
  auto search = std::ranges::find(searches_, root, &Search::root);
  // A thread that polls flag after flag of another launch asks of each whether it knows of it, and mostly does not.
  if (search == searches_.end() && inherited(root) == root) {
    search = std::ranges::find_if(searches_, [&](const Search& other) {
      return other.root != kNothing && std::ranges::count(at(root).parents, other.root) != 0;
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

bool SyncGraph::covers_itself(Node node, Stamp access, Time launch) const {
  const Entry& entry = at(node);
  return (entry.release.launch != 0 ? entry.release.launch : entry.maker) == (launch != 0 ? launch : launch_) &&
         release_covers(entry.release, access);
}

bool SyncGraph::covers(Node known, uint64_t block, Stamp access, Time launch) {
  const Time time = stamps::time(access);
  if (launch != 0) known = inherited(known);
  if (if_later_than(time, known) == kNothing) return false;
  Search& search = search_from(known);
  for (const Node node : search.seen_by_block[block]) {
    if (covers_itself(node, access, launch)) return true;
  }
  while (!search.frontier.empty() || (!search.postponed.empty() && search.postponed.top().first > time)) {
    // Within a launch, the likeliest answer is the latest. Of another, it is whatever was read last.
    const bool is_fresh = !search.frontier.empty();
    const Node node = is_fresh ? search.frontier.back() : search.postponed.top().second;
    is_fresh ? search.frontier.pop_back() : search.postponed.pop();
    const Entry& entry = at(node);
    if (is_fresh && (launch == 0 || entry.horizon <= time)) {
      search.postponed.emplace(entry.horizon, node);
      continue;
    }
    const auto [older, newer] = std::minmax(entry.parents[0], entry.parents[1]);
    const bool has_read_older = entry.maker == launch_ && holds(older) && at(older).maker != launch_;
    reach(search, has_read_older ? newer : older);
    reach(search, has_read_older ? older : newer);
    if (entry.release.lanes == 0) continue;
    search.seen_by_block[entry.release.block].push_back(node);
    if (entry.release.block == block && covers_itself(node, access, launch)) return true;
  }
  return false;
}

}  // namespace lockstep::vgpu
