#include "support/dtype.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>

namespace lockstep {
namespace {

double value_of(DType dtype, uint16_t bits) {
  double value = 0;
  decode(dtype, std::as_bytes(std::span(&bits, 1)), std::span(&value, 1));
  return value;
}

TEST(DType, EveryHalfPatternSurvivesARoundTrip) {
  for (const DType dtype : {DType::f16, DType::bf16}) {
    for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
      const double value = value_of(dtype, bits);
      uint16_t again = 0;
      encode(dtype, std::span(&value, 1), std::as_writable_bytes(std::span(&again, 1)));
      ASSERT_TRUE(std::isnan(value) ? std::isnan(value_of(dtype, again)) : again == bits) << bits;
    }
  }
}

TEST(DType, KnowsTheLandmarksOfHalfFormats) {
  EXPECT_EQ(value_of(DType::f16, 0x3c00), 1);
  EXPECT_EQ(value_of(DType::f16, 0x0001), 0x1p-24);
  EXPECT_EQ(value_of(DType::f16, 0x7bff), 65504);
  EXPECT_EQ(value_of(DType::bf16, 0xc040), -3);
}

TEST(DType, RoundsTiesToEvenAndOverflowsToInfinity) {
  EXPECT_EQ(kF16.round(2049), 2048);
  EXPECT_EQ(kF16.round(2051), 2052);
  EXPECT_EQ(kF16.round(0x1p-25), 0);
  EXPECT_EQ(kF16.round(65519), 65504);
  EXPECT_EQ(kF16.round(-65520), -INFINITY);
  EXPECT_EQ(kF32.round(0.1), static_cast<double>(0.1F));
}

}  // namespace
}  // namespace lockstep
