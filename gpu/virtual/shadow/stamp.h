#pragma once

#include <cstdint>

#include "gpu/virtual/findings/code_map.h"
#include "gpu/virtual/model/stream_clock.h"

namespace lockstep::vgpu {

enum class AccessKind : uint8_t { read, atomic_read, atomic_write, write };

constexpr bool is_atomic(AccessKind kind) {
  return kind == AccessKind::atomic_read || kind == AccessKind::atomic_write;
}
constexpr bool writes(AccessKind kind) { return kind >= AccessKind::atomic_write; }

// One access, as shadow memory remembers it. From the top: time, site, a qualifier, kind, thread. Stamps thus sort by
// time, and a lane's stamp is its warp's plus its number. The time tells the operation and the block. 0 is no access.
using Stamp = int64_t;

namespace stamps {

inline constexpr int kKindShift = 10, kQualifierShift = 12, kSiteShift = 13, kTimeShift = 28;
inline constexpr Stamp kThreadBits = 1023, kWarpBits = 1023 - 31;
// Of an atomic access, that its scope is the block. Of any other, that it is volatile.
inline constexpr Stamp kQualifier = Stamp{1} << kQualifierShift;
inline constexpr Site kSites = 1 << (kTimeShift - kSiteShift);
inline constexpr Time kLastTime = (Time{1} << (63 - kTimeShift)) - 1;

constexpr Stamp first_at(Time time) { return static_cast<Stamp>(time << kTimeShift); }

constexpr Stamp make(Time time, Site site, AccessKind kind, uint32_t thread) {
  return first_at(time) | Stamp{site < kSites ? site : kNoSite} << kSiteShift | static_cast<Stamp>(kind) << kKindShift |
         thread;
}

constexpr Time time(Stamp stamp) { return static_cast<Time>(stamp) >> kTimeShift; }
constexpr Site site(Stamp stamp) { return static_cast<Site>(stamp >> kSiteShift) % kSites; }
constexpr AccessKind kind(Stamp stamp) { return static_cast<AccessKind>(stamp >> kKindShift & 3); }
constexpr uint32_t thread(Stamp stamp) { return static_cast<uint32_t>(stamp & kThreadBits); }
constexpr bool has_block_scope(Stamp stamp) { return (stamp & kQualifier) != 0 && is_atomic(kind(stamp)); }
constexpr bool is_volatile(Stamp stamp) { return (stamp & kQualifier) != 0 && !is_atomic(kind(stamp)); }
constexpr bool is_strong(Stamp stamp) { return is_atomic(kind(stamp)) || is_volatile(stamp); }

}  // namespace stamps
}  // namespace lockstep::vgpu
