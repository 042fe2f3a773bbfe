// Comparisons, and choosing by their results.
#include "gpu/virtual/machine/instructions/float_bits.h"
#include "gpu/virtual/machine/instructions/table.h"

namespace lockstep::vgpu {
namespace {

// A comparison's mode holds the outcomes for which it is true.
constexpr uint32_t kLess = 16, kEqual = 32, kGreater = 64, kUnordered = 128, kOrdered = kLess | kEqual | kGreater;

struct Relation {
  std::string_view name;
  uint32_t outcomes;
};

constexpr Relation kRelations[] = {
    {"eq", kEqual},
    {"ne", kLess | kGreater},
    {"lt", kLess},
    {"le", kLess | kEqual},
    {"gt", kGreater},
    {"ge", kGreater | kEqual},
    {"lo", kLess},
    {"ls", kLess | kEqual},
    {"hi", kGreater},
    {"hs", kGreater | kEqual},
    {"equ", kUnordered | kEqual},
    {"neu", kUnordered | kLess | kGreater},
    {"ltu", kUnordered | kLess},
    {"leu", kUnordered | kLess | kEqual},
    {"gtu", kUnordered | kGreater},
    {"geu", kUnordered | kGreater | kEqual},
    {"num", kOrdered},
    {"nan", kUnordered},
};

template <class T>
bool compare(Mode mode, T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    a = flushed(mode, a);
    b = flushed(mode, b);
  }
  return mode.has(a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered);
}

template <class T>
T select(T a, T b, bool takes_first) {
  return takes_first ? a : b;
}

uint32_t take_relation(Decoder& decoder) {
  for (const Relation& relation : kRelations) {
    if (decoder.take(relation.name)) return relation.outcomes;
  }
  decoder.unsupported();
}

void decode_set_predicate(Decoder& decoder) {
  const Type type = decoder.take_type();
  const uint32_t mode = take_relation(decoder) | (decoder.take("ftz") ? kFlushes : 0);
  const auto choose = [&]<class T>(T) { return decoder.fast<compare<T>>(); };
  const Handler handler = is_integer(type) ? for_integer(decoder, type, choose) : for_floating(decoder, type, choose);
  if (decoder.list_size(0) != 1) decoder.unsupported();
  decoder.emit_typed(handler, Type::pred, {type, type}).mode = mode;
}

void decode_select(Decoder& decoder) {
  const Type type = decoder.take_type();
  const Handler handler = for_cell(type, [&]<class T>(T) { return decoder.fast<select<T>>(); });
  decoder.emit_typed(handler, type, {type, type, Type::pred}).flow = Flow::selected;
}

constexpr InstructionRow kRows[] = {
    {"setp", Operands::any, decode_set_predicate},
    {"selp", Operands::any, decode_select},
};

}  // namespace

InstructionRows compare_rows() { return kRows; }

}  // namespace lockstep::vgpu
