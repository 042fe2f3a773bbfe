// Loads, stores, fences and asynchronous copies.
#include "gpu/virtual/decoder/translation.h"
#include "gpu/virtual/instructions/memory_order.h"
#include "gpu/virtual/instructions/table.h"
#include "gpu/virtual/interpreter/handlers.h"
#include "gpu/virtual/modules/program.h"

namespace lockstep::vgpu {
namespace {

Instruction& emit_load(Decoder& decoder, MemoryAccess access, Decoder::Pointer from, Type type,
                       std::vector<Slot> outputs) {
  access.element_size = size_of(type);
  access.elements = outputs.size();
  Instruction& load = emit_access(decoder, Opcode::load, load_handler(), access, from, std::move(outputs), {});
  load.mode = is_signed(type) ? 1 : 0;
  return load;
}

void emit_store(Decoder& decoder, MemoryAccess access, Decoder::Pointer to, Type type, std::vector<Slot> values) {
  access.element_size = size_of(type);
  access.elements = values.size();
  emit_access(decoder, Opcode::store, store_handler(), access, to, {}, std::move(values));
}

// A kernel's argument, read at a fixed place, is a constant of the launch.
bool copy_arguments(Decoder& decoder, Type type, const std::vector<Slot>& outputs) {
  const ptx::Operand& address = decoder.operand(1);
  const auto start = decoder.translation().argument_offset(address.name, decoder.scope());
  if (!start || address.kind != ptx::Operand::Kind::address) return false;
  const size_t offset = *start + address.value, all = decoder.translation().program().kernel().parameter_bytes;
  if (offset > all || outputs.size() * size_of(type) > all - offset) return false;
  Function& function = decoder.translation().function();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Slot constant = decoder.translation().argument_constant(offset + i * size_of(type), type);
    if (kFastPaths) decoder.emit_copy(outputs[i], constant);
    if (!kFastPaths) function.loaded_arguments[function.code.size()].push_back(constant);
  }
  return kFastPaths;
}

// A value of 128 bits is held as two halves.
Type take_element_type(Decoder& decoder, MemoryAccess& access) {
  if (access.elements != 1 || !decoder.take("b128")) return decoder.take_type();
  access.elements = 2;
  return Type::b64;
}

void decode_load(Decoder& decoder) {
  MemoryAccess access = take_access(decoder);
  const Type type = take_element_type(decoder, access);
  const std::vector<Slot> outputs = decoder.outputs(0, type, access.elements);
  if (!copy_arguments(decoder, type, outputs)) emit_load(decoder, access, decoder.pointer(1), type, outputs);
}

void decode_store(Decoder& decoder) {
  if (decoder.take("async")) return decode_async_store_to_cluster(decoder);
  MemoryAccess access = take_access(decoder);
  const Type type = take_element_type(decoder, access);
  const Decoder::Pointer to = decoder.pointer(0);
  emit_store(decoder, access, to, type, decoder.inputs(1, type, access.elements));
}

void decode_fence(Decoder& decoder) {
  if (decoder.take("proxy")) return decode_proxy_fence(decoder);
  // Those that order only some accesses count as ordering all.
  decoder.ignore({"sc", "acq_rel", "mbarrier_init", "sync_restrict::shared::cta", "sync_restrict::shared::cluster"});
  MemoryAccess order{.releases = !decoder.take("acquire"), .acquires = !decoder.take("release")};
  order.includes_host = decoder.take("sys");
  order.scope = take_scope(decoder);
  decoder.emit(memory_fence, {}, {}).access = order;
  note_order(decoder, order);
}

void decode_prefetch(Decoder& decoder) {
  take_access(decoder);
  decoder.ignore({"L1", "L2", "tensormap"});
}

void decode_cache_policy(Decoder& decoder) {
  take_access(decoder);
  decoder.ignore({"fractional", "range", "cvt", "L2", "b64"});
  decoder.emit_copy(decoder.output(0, Type::b64), decoder.constant(0, Type::b64));
}

uint32_t size_unless(bool ignores_source, uint32_t size) { return ignores_source ? 0 : size; }

// The bytes past `length` are zeros.
void emit_partial_load(Decoder& decoder, MemoryAccess access, Slot length, const std::vector<Slot>& words) {
  access.elements = words.size();
  emit_access(decoder, Opcode::partial_load, load_prefix, access, decoder.pointer(1), words, {length});
}

void decode_async_copy(Decoder& decoder) {
  const Space to_space = decoder.take_space();
  MemoryAccess from = take_access(decoder);
  from.agent = Agent::async_copy;
  const uint64_t size = decoder.operand(2).value;
  if (to_space != Space::shared || from.space != Space::global) decoder.unsupported();
  if (size != 4 && size != 8 && size != 16) decoder.damaged("must copy 4, 8 or 16 bytes");
  std::vector<Slot> words;
  for (size_t i = 0; i < size / 4; ++i) words.push_back(decoder.temporary(Type::b32));

  const auto fourth = decoder.operand_count() > 3
                          ? decoder.translation().meaning(decoder.operand(3).name, decoder.scope())
                          : std::nullopt;
  const bool is_policy = fourth && fourth->size == 8;
  if (decoder.operand_count() == 3 || is_policy || (!fourth && decoder.operand(3).value == size)) {
    emit_load(decoder, from, decoder.pointer(1), Type::b32, words);
  } else if (fourth && fourth->is_predicate) {
    const Slot length = decoder.temporary(Type::u32);
    decoder.emit(lanewise<size_unless>, {length}, {decoder.input(3, Type::pred), decoder.constant(size, Type::u32)});
    emit_partial_load(decoder, from, length, words);
  } else {
    emit_partial_load(decoder, from, decoder.input(3, Type::u32), words);
  }
  const MemoryAccess access{
      .space = Space::shared, .elements = static_cast<uint8_t>(words.size()), .agent = Agent::async_copy};
  emit_access(decoder, Opcode::async_store, begin_async_store, access, decoder.pointer(0), {}, words);
}

void decode_copy(Decoder& decoder) {
  if (!decoder.take("async")) decoder.unsupported();
  if (decoder.take("bulk")) return decode_bulk_copy(decoder, decoder.take("reduce"));
  const bool awaits_all = decoder.take("wait_all"), arrives = decoder.take("mbarrier");
  if (decoder.take("commit_group")) {
    decoder.emit(commit_async_stores, {}, {});
  } else if (decoder.take("wait_group")) {
    decoder.emit(await_async_stores, {}, {}).mode = static_cast<uint32_t>(decoder.operand(0).value);
  } else if (awaits_all || arrives) {
    if (awaits_all) decoder.emit(commit_async_stores, {}, {});
    decoder.emit(await_async_stores, {}, {}).mode = kEvenUncommitted;
    if (arrives) decode_async_arrival(decoder);
  } else {
    decode_async_copy(decoder);
  }
}

constexpr InstructionRow kMemoryRows[] = {
    {"ld", Operands::any, decode_load},
    {"ldu", Operands::any, decode_load},
    {"st", Operands::any, decode_store},
    {"cp", Operands::any, decode_copy},
    {"membar", Operands::any, decode_fence},
    {"fence", Operands::any, decode_fence},
    {"prefetch", Operands::any, decode_prefetch},
    {"prefetchu", Operands::any, decode_prefetch},
    {"createpolicy", Operands::any, decode_cache_policy},
};

}  // namespace

InstructionRows memory_rows() { return kMemoryRows; }

Instruction& emit_load(Decoder& decoder, Space space, Decoder::Pointer from, Type type, std::vector<Slot> outputs) {
  return emit_load(decoder, MemoryAccess{.space = space}, from, type, std::move(outputs));
}

void emit_store(Decoder& decoder, Space space, Decoder::Pointer to, Type type, std::vector<Slot> values) {
  emit_store(decoder, MemoryAccess{.space = space}, to, type, std::move(values));
}

}  // namespace lockstep::vgpu
