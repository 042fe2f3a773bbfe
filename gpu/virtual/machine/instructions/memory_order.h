#pragma once

#include "gpu/virtual/machine/code/decoder.h"

namespace lockstep::vgpu {

// Without clusters, a cluster is one block.
inline Scope take_scope(Decoder& decoder) {
  decoder.ignore({"gpu", "sys", "gl"});
  return decoder.take_one_of({"cta", "cluster"}) ? Scope::block : Scope::device;
}

// The space, ordering, scope and vector length of an access. Hints to caches change nothing.
inline MemoryAccess take_access(Decoder& decoder) {
  decoder.ignore({"weak", "mmio", "nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  while (!decoder.take_starting("L1::").empty() || !decoder.take_starting("L2::").empty()) {
  }
  MemoryAccess access{.space = decoder.take_space(), .is_volatile = decoder.take("volatile")};
  access.releases = decoder.take_one_of({"release", "acq_rel"}).has_value();
  access.is_atomic = access.releases || decoder.take_one_of({"relaxed", "acquire"});
  access.scope = take_scope(decoder);
  if (const auto vector = decoder.take_one_of({"v2", "v4", "v8"})) access.elements = 2 << *vector;
  return access;
}

// An instruction whose first input is the address that it accesses.
inline Instruction& emit_access(Decoder& decoder, Handler handler, MemoryAccess access, Decoder::Pointer pointer,
                                std::vector<Slot> outputs, std::vector<Slot> values) {
  constexpr uint32_t kWidestAccess = 32;
  if (access.size() > kWidestAccess) decoder.damaged("is wider than any access");
  values.insert(values.begin(), pointer.base);
  access.offset = pointer.offset;
  Instruction& instruction = decoder.emit(handler, std::move(outputs), std::move(values));
  instruction.access = access;
  instruction.flow = Flow::by_handler;
  if (access.is_atomic || access.is_volatile) instruction.control = Control::poll;
  return instruction;
}

}  // namespace lockstep::vgpu
