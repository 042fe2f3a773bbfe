#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "support/dtype.h"

namespace lockstep {

// How a file stores one number.
struct ElementType {
  enum class Kind { ieee_float, brain_float, signed_integer, unsigned_integer };

  Kind kind = Kind::ieee_float;
  size_t bytes = 4;
  bool big_endian = false;

  bool operator==(const ElementType&) const = default;
  bool is_integer() const { return kind == Kind::signed_integer || kind == Kind::unsigned_integer; }
  bool fits_in_float() const { return bytes <= (is_integer() ? 2 : 4); }
  std::string name() const;  // "bf16", "u8"
  DType dtype() const;       // i32 for every integer
};

// Converts as many values as `values` holds. Leaves `bytes` in the machine's order.
void widen(ElementType type, std::span<std::byte> bytes, std::span<float> values);
void widen(ElementType type, std::span<std::byte> bytes, std::span<double> values);

}  // namespace lockstep
