#include "gpu/virtual/findings/host_place.h"

#include <algorithm>
#include <climits>
#include <cstring>
#include <deque>
#include <map>
#include <unordered_map>

namespace lockstep::vgpu {
namespace {

// A backtrace that need not be taken again while the stack holds the same return addresses. Unwinding costs more than
// a small launch does.
struct KnownStack {
  Backtrace frames;
  ReturnSlots slots{};
  HostPlace place = kNoHostPlace;

  // The first two frames, which took the backtrace, have returned.
  [[gnu::no_sanitize_address]] bool is_current() const {
    for (size_t depth = 2; depth < frames.size() && frames[depth] != 0; ++depth) {
      if (*slots[depth] != frames[depth] + 1) return false;
    }
    return true;
  }
};

struct HostPlaces {
  struct Entry {
    const Backtrace* backtrace = nullptr;  // until its lines have been looked up
    std::vector<Location> lines;
  };

  template <class Key, class Describe>
  HostPlace intern(std::map<Key, HostPlace>& known, const Key& key, Describe describe) {
    constexpr size_t kMostPlaces = 1 << 18;  // recursion can make any number
    if (const auto found = known.find(key); found != known.end()) return found->second;
    if (entries.size() == kMostPlaces) return kNoHostPlace;
    const auto added = known.emplace(key, static_cast<HostPlace>(entries.size())).first;
    entries.push_back(describe(added->first));
    return added->second;
  }

  bool traces = false;
  std::deque<Entry> entries{1};
  std::map<Backtrace, HostPlace> traced;
  std::map<Location, HostPlace> named;
  std::unordered_map<const void*, std::deque<KnownStack>> stacks;  // by the address of the innermost frame
};

// Never destroyed, since late destructors call CUDA. For the same reason a thread's state has no destructor.
HostPlaces& host_places() {
  static HostPlaces& places = *new HostPlaces;
  return places;
}

struct PlaceNames {
  char file[PATH_MAX], function[256];
};

// Small, since a library that is opened late gets little thread-local room once a signal handler needs some of it.
struct ThreadPlace {
  HostPlace queued_at;
  std::string_view action;  // empty unless an operation is running
  int line;
  PlaceNames* names;  // null until the thread sets a place
};
thread_local ThreadPlace thread_place;

template <size_t kSize>
void copy_text(char (&to)[kSize], const char* text) {
  const size_t length = text != nullptr ? strnlen(text, kSize - 1) : 0;
  *std::copy_n(text, length, to) = '\0';
}

[[gnu::noinline]] HostPlace traced_place() {
  constexpr size_t kMostAtOneDepth = 64;
  std::deque<KnownStack>& known = host_places().stacks[__builtin_frame_address(0)];
  for (const KnownStack& stack : known) {
    if (stack.is_current()) return stack.place;
  }
  if (known.size() == kMostAtOneDepth) known.pop_front();
  KnownStack& stack = known.emplace_back();
  stack.frames = take_backtrace(&stack.slots);
  return stack.place = host_place_of(stack.frames);
}

}  // namespace

void trace_host_calls() { host_places().traces = true; }

void name_host_place(const char* file, int line, const char* function) {
  if (thread_place.names == nullptr) thread_place.names = new PlaceNames;
  copy_text(thread_place.names->file, file);
  copy_text(thread_place.names->function, function);
  thread_place.line = line;
}

HostPlace current_host_place() {
  const ThreadPlace& thread = thread_place;
  if (!thread.action.empty()) return thread.queued_at;
  HostPlaces& places = host_places();
  if (thread.names == nullptr || thread.names->file[0] == '\0') return places.traces ? traced_place() : kNoHostPlace;
  if (thread.line == 0) return kNoHostPlace;
  return places.intern(places.named,
                       Location{.file = thread.names->file, .line = thread.line, .function = thread.names->function},
                       [](const Location& line) { return HostPlaces::Entry{.lines = {line}}; });
}

HostPlace host_place_of(const Backtrace& backtrace) {
  HostPlaces& places = host_places();
  return places.intern(places.traced, backtrace, [](const Backtrace& kept) { return HostPlaces::Entry{&kept, {}}; });
}

std::string_view current_host_action() { return thread_place.action.empty() ? kCalled : thread_place.action; }

QueuedAt::QueuedAt(HostPlace place, std::string_view action)
    : outer_place_(std::exchange(thread_place.queued_at, place)),
      outer_action_(std::exchange(thread_place.action, action)) {}

QueuedAt::~QueuedAt() {
  thread_place.queued_at = outer_place_;
  thread_place.action = outer_action_;
}

void locate_on_host(Finding& finding, HostPlace place, std::string_view action, const std::string& thread,
                    const std::string& function) {
  constexpr size_t kMostLines = 3;
  auto& [backtrace, lines] = host_places().entries[place];
  if (backtrace != nullptr) lines = source_lines(*backtrace);
  backtrace = nullptr;
  if (lines.empty()) return;
  finding.locations.push_back(
      {lines[0].file, lines[0].line, std::string(action), thread, function.empty() ? lines[0].function : function});
  for (size_t i = 1; i < std::min(lines.size(), kMostLines); ++i) finding.locations.push_back(lines[i]);
}

}  // namespace lockstep::vgpu
