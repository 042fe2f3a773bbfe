#pragma once

#include "gpu/virtual/decoder/decoder.h"
#include "gpu/virtual/decoder/translation.h"
#include "gpu/virtual/modules/program.h"

namespace lockstep::vgpu {

inline Scope take_scope(Decoder& decoder) {
  decoder.ignore({"gpu", "sys", "gl"});
  return decoder.take("cluster") ? Scope::cluster : decoder.take("cta") ? Scope::block : Scope::device;
}

inline Cache take_cache(Decoder& decoder) {
  const bool is_read_only = decoder.take("nc"), bypasses = decoder.take_one_of({"cg", "cv"}).has_value();
  decoder.ignore({"ca", "cs", "lu", "wb", "wt"});
  while (!decoder.take_starting("L1::").empty() || !decoder.take_starting("L2::").empty()) {
  }
  return is_read_only ? Cache::read_only : bypasses ? Cache::none : Cache::first_level;
}

// The space, ordering, scope, cache and vector length of an access.
inline MemoryAccess take_access(Decoder& decoder) {
  decoder.ignore({"weak", "mmio"});
  const bool reaches_cluster = decoder.take("shared::cluster");
  MemoryAccess access{.space = reaches_cluster ? Space::shared : decoder.take_space(),
                      .is_volatile = decoder.take("volatile"),
                      .reaches_cluster = reaches_cluster};
  access.cache = take_cache(decoder);
  const bool does_both = decoder.take("acq_rel");
  access.releases = does_both || decoder.take("release");
  access.acquires = does_both || decoder.take("acquire");
  access.is_atomic = access.releases || access.acquires || decoder.take("relaxed");
  access.includes_host = decoder.take("sys");
  access.scope = take_scope(decoder);
  if (const auto vector = decoder.take_one_of({"v2", "v4", "v8"})) access.elements = 2 << *vector;
  return access;
}

// For an access or a fence.
inline void note_order(Decoder& decoder, const MemoryAccess& order) {
  Program& program = decoder.translation().program();
  program.releases_to_device |= order.releases && order.scope == Scope::device;
  program.orders_for_system |= (order.releases || order.acquires) && order.includes_host;
}

// An instruction whose first input is the address that it accesses.
inline Instruction& emit_access(Decoder& decoder, Opcode opcode, Handler handler, MemoryAccess access,
                                Decoder::Pointer pointer, std::vector<Slot> outputs, std::vector<Slot> values) {
  constexpr uint32_t kWidestAccess = 32;
  if (access.size() > kWidestAccess) decoder.damaged("is wider than any access");
  values.insert(values.begin(), pointer.base);
  access.offset = pointer.offset;
  Instruction& instruction = decoder.emit(opcode, handler, std::move(outputs), std::move(values));
  instruction.access = access;
  if (access.is_atomic || access.is_volatile) {
    instruction.control = Control::poll;
    instruction.access.cache = Cache::none;
  }
  note_order(decoder, access);
  return instruction;
}

}  // namespace lockstep::vgpu
