// What the conformance program cannot show: how undefined bits and faults pass through composite instructions.
#include <gmock/gmock.h>

#include <bit>
#include <random>
#include <set>

#include "gpu/virtual/instructions/narrow_formats.h"
#include "support/error.h"
#include "tests/virtual_gpu/rig.h"

namespace lockstep::vgpu {
namespace {

// One warp runs the body. Its word of a is zero, and that of b undefined and loaded into %r0.
std::string findings_of_warp(const std::string& body) {
  Rig rig;
  const Address a = rig.upload(std::vector<uint32_t>(256)), b = rig.machine.allocate(128);
  rig.launch(rig.load(Rig::unit("ld.u32 %r0, [%bg];" + body)), {{1}, {32}}, {a, b});
  rig.machine.check_result(a, 1024);
  std::string kinds;
  for (const Finding& finding : rig.machine.findings().all()) kinds += kind_name(finding.kind);
  return kinds;
}

TEST(Values, FindingsFollowSingleElements) {
  const std::string high_undefined = "and.b32 %r1, %r0, 0xffff0000; add.f16x2 %r2, %r1, %r1; mov.b32 {%h0, %h1}, %r2;";
  const std::string lower_rows_undefined =
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%f0, %f1, %f2, %f3}, {%t, %r0}, {%t}, {%c, %c, %c, %c};";
  const std::string unless_lane_32 = "setp.eq.u32 %p0, %t, 32; setp.lt.";
  const std::string rows = "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r2}, [%r1";
  const std::string half_rows = "mad.lo.u32 %r1, %t, 4, s; st.shared.u32 [%r1], 1; mad.lo.u32 %r1, %t, 16, s;";
  const std::string if_zero = "setp.eq.u32 %p0, %r4, 0; @%p0 st.u32 [%ag], %r3;";
  const std::string tile = "wmma.load.c.sync.aligned.row.m16n16k16.f32 {%f0, %f1, %f2, %f3, %f4, %f5, %f6, %f7}, ";
  const std::pair<std::string, std::string> examples[] = {
      {high_undefined + "st.b16 [%ag], %h0;", ""},
      {high_undefined + "st.b16 [%ag], %h1;", "uninitialized-read"},
      {lower_rows_undefined + "st.f32 [%ag], %f1;", ""},
      {lower_rows_undefined + "st.f32 [%ag], %f2;", "uninitialized-read"},
      {unless_lane_32 + "and.u32 %p1, %r0, 5, %p0; @%p1 ret;", ""},
      {unless_lane_32 + "or.u32 %p1, %r0, 5, %p0; @%p1 ret;", "uninitialized-read"},
      {"mad.lo.u32 %r1, %t, 512, s;" + rows + "];", ""},  // only eight lanes' addresses count
      {"mad.lo.u32 %r1, %t, 16, s;" + rows + "+8];", "misaligned"},
      {half_rows + rows + "]; st.u32 [%ag], %r2;", ""},
      {half_rows + rows + "+128]; add.u32 %r2, %r2, 1; st.u32 [%ag], %r2;", "uninitialized-read"},
      {high_undefined + "movmatrix.sync.aligned.m8n8.trans.b16 %r3, %r2; and.b32 %r4, %t, 4;" + if_zero, ""},
      {high_undefined + "movmatrix.sync.aligned.m8n8.trans.b16 %r3, %r2; and.b32 %r4, %t, 2;" + if_zero,
       "uninitialized-read"},
      {tile + "[%a], 16;", ""},
      {tile + "[%a], 24;", "out-of-bounds"},
      {tile + "[%a+16], 12;", ""},
      {tile + "[%a+8], 12;", "misaligned"},
      {tile + "[%a], 14;", "misaligned"},
  };
  for (const auto& [body, kind] : examples) {
    const std::string found = findings_of_warp(body);
    EXPECT_EQ(kind.empty() ? found : found.substr(0, kind.size()), kind) << body;
  }
}

TEST(Values, ASumThatWasNeverClearedIsNan) {
  Rig rig;
  const Address a = rig.machine.allocate(256);
  const std::string body = "setp.eq.u32 %p0, %t, 0; @%p0 mov.f32 %f0, 0.0; add.f32 %f0, %f0, 1.0; st.f32 [%ag], %f0;";
  rig.launch(rig.load(Rig::unit(body)), {{1}, {64}}, {a, a});
  const std::vector<float> sums = rig.download<float>(a, 64);
  EXPECT_EQ(sums[0], 1);
  EXPECT_THAT(std::vector(sums.begin() + 1, sums.end()), testing::Each(testing::IsNan()));
}

TEST(Values, ANanInOneRowOfAProductLosesItsPayload) {
  for (uint32_t lane = 0; lane < 32; lane += 4) {
    Rig rig;
    const Address a = rig.machine.allocate(128);
    const std::string body = "setp.eq.u32 %p0, %t, " + std::to_string(lane) + R"(; selp.b32 %r1, 0x7e01, 0, %p0;
        mov.b32 %r2, 0; mov.f32 %f4, 0.0; mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
        {%f0, %f1, %f2, %f3}, {%r2, %r1, %r2, %r2}, {%r2, %r2}, {%f4, %f4, %f4, %f4}; st.f32 [%ag], %f3;)";
    rig.launch(rig.load(Rig::unit(body)), {{1}, {32}}, {a, a});
    std::vector<uint32_t> expected(32);
    std::fill_n(expected.begin() + lane, 4, 0x7fffffff);
    EXPECT_EQ(rig.download<uint32_t>(a, 32), expected) << lane;
  }
}

TEST(Values, StoredMatrixIsTransposed) {
  Rig rig;
  const Address a = rig.machine.allocate(128);
  const std::string body = R"(mad.lo.u32 %r1, %t, 0x20002, 0x10000; mad.lo.u32 %r2, %t, 16, s; mad.lo.u32 %r3, %t, 4, s;
      stmatrix.sync.aligned.m8n8.x1.trans.shared.b16 [%r2], {%r1}; ld.shared.u32 %r4, [%r3]; st.u32 [%ag], %r4;)";
  rig.launch(rig.load(Rig::unit(body)), {{1}, {32}}, {a, a});
  const auto halves = rig.download<uint16_t>(a, 64);
  for (int i = 0; i < 64; ++i) EXPECT_EQ(halves[i], i % 8 * 8 + i / 8) << i;
  EXPECT_TRUE(rig.machine.findings().all().empty());
}

TEST(Values, ProductsOfUniformMatrices) {
  const std::string sums = " {%r1, %r2, %r3, %r4}, ", zeros = ", {%c, %c, %c, %c};";
  const std::string bits = "mma.sync.aligned.m16n8k128.row.col.s32.b1.b1.s32.";
  const std::pair<std::string, uint32_t> examples[] = {
      {bits + "xor.popc" + sums + "{7, 7}, {1}" + zeros, 8},
      {bits + "and.popc" + sums + "{7, 7}, {1}" + zeros, 4},
      // 32 * 1.5 * 2
      {"mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e5m2.f32" + sums +
           "{0x3c3c3c3c, 0x3c3c3c3c, 0x3c3c3c3c, 0x3c3c3c3c}, {0x40404040, 0x40404040}" + zeros,
       std::bit_cast<uint32_t>(96.0F)},
      {"mma.sync.aligned.m8n8k16.row.col.satfinite.s32.u8.u8.s32 {%r1, %r2}, {1}, {1}, {0x7ffffffe, 0};", 0x7fffffff},
      // 1 + 4 * 1.75 * 2^-25 is truncated.
      {"mma.sync.aligned.m16n8k4.row.col.f32.tf32.tf32.f32" + sums +
           "{0x33600000, 0x33600000}, {0x3f800000}, {0x3f800000, 0, 0, 0};",
       0x3f800001},
      // So is each of the additions within four products: 1 + 3 * 1.5 * 2^-24.
      {"and.b32 %r5, %t, 3; setp.eq.u32 %p0, %r5, 0; selp.b32 %r5, 0x3f800000, 0x33c00000, %p0;"
       "mma.sync.aligned.m16n8k4.row.col.f32.tf32.tf32.f32" +
           sums + "{%r5, %r5}, {0x3f800000}" + zeros,
       0x3f800000},
      // 16 * 2^100 * 2^25 overflows to infinity, although it is truncated.
      {"mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32" + sums +
           "{0x71807180, 0x71807180, 0x71807180, 0x71807180}, {0x4c004c00, 0x4c004c00}" + zeros,
       0x7f800000},
      // The first register of D is also a factor, and the second one's addend: 16 * 1 * 1 + 1.
      {"mov.b32 %r2, 0x3c003c00; mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%r2, %r1}, {%r2, %r2, %r2, %r2}, "
       "{%r2, %r2}, {0, %r2};",
       0x4c404c40},
  };
  for (const auto& [body, expected] : examples) {
    Rig rig;
    const Address a = rig.machine.allocate(128);
    rig.launch(rig.load(Rig::unit(body + "st.u32 [%ag], %r1;")), {{1}, {32}}, {a, a});
    EXPECT_THAT(rig.download<uint32_t>(a, 32), testing::Each(expected)) << body;
  }
}

// Every other block of words has any bits at all, and the rest have none of `cleared`, which keeps exponents close.
std::vector<uint32_t> random_words(size_t count, uint32_t cleared, uint32_t set) {
  std::mt19937 random(1);
  std::vector<uint32_t> words(count);
  for (size_t i = 0; i < count; ++i) words[i] = i / 512 % 2 == 0 ? random() : (random() & ~cleared) | set;
  return words;
}

// The second product overwrites one of its factors, which sends it down the general path. An undefined addend spoils
// only its own register.
TEST(Values, VectorCodeGivesTheBitsOfTheGeneralProduct) {
  struct Example {
    std::string form;
    uint32_t cleared, set;
  };
  const Example examples[] = {{"k16.row.col.f32.f16.f16.f32", 0x40004000, 0},
                              {"k16.row.col.f16.f16.f16.f16", 0x40004000, 0},
                              {"k16.row.col.f16.f16.f16.f16", 0x04000400, 0},
                              {"k16.row.col.f32.bf16.bf16.f32", 0x7c007c00, 0x3c003c00},
                              {"k16.row.col.f32.bf16.bf16.f32", 0x7f007f00, 0x1e001e00},  // subnormal products
                              {"k8.row.col.f32.tf32.tf32.f32", 0x7c000000, 0x5c000000},   // some overflow
                              {"k32.row.col.f32.e4m3.e5m2.f32", 0x40404040, 0},
                              {"k32.row.col.satfinite.s32.s8.u8.s32", 0, 0x7fff0000}};
  constexpr uint32_t kBlocks = 64, kThreads = kBlocks * 32;
  for (const auto& [form, cleared, set] : examples) {
    const bool is_f16 = form.ends_with("f16");
    const auto product = [&, &form = form](const std::string& first, const std::string& last) {
      const std::string more = is_f16 ? ", " : ", %r8, %r9, ";
      return "mma.sync.aligned.m16n8" + form + " {" + first + (is_f16 ? "" : ", %r13, %r14") +
             ", %r15}, {%r1, %r2, %r3, %r4}, {%r5, %r6}, {%r7" + more + last + "};";
    };
    Rig rig;
    const Address a = rig.upload(random_words(size_t{16} * kThreads, cleared, set)),
                  b = rig.machine.allocate(8 * kThreads);
    const std::string body = R"(mad.wide.u32 %d0, %g, 64, %a; mad.wide.u32 %d1, %g, 8, %b; ld.u32 %r0, [%d1];
        ld.v4.u32 {%r1, %r2, %r3, %r4}, [%d0]; ld.v4.u32 {%r5, %r6, %r7, %r8}, [%d0+16]; ld.u32 %r9, [%d0+32];
        setp.lt.u32 %p0, %c, 16; @%p0 mov.b32 %r7, 0;)" +
                             product("%r11", "%r0") + "st.u32 [%d0], %r15;" + product("%r1", "%r9") +
                             "st.v2.u32 [%d1], {%r11, %r1};";
    rig.launch(rig.load(Rig::unit(body)), {{kBlocks}, {32}}, {a, b});
    const auto results = rig.download<uint32_t>(b, size_t{2} * kThreads);
    std::set<uint32_t> distinct;
    for (size_t i = 0; i < results.size(); i += 2) {
      ASSERT_EQ(results[i], results[i + 1]) << form << " " << i;
      distinct.insert(results[i]);
    }
    EXPECT_GT(distinct.size(), 200) << form;
    EXPECT_EQ(rig.machine.first_undefined(a, 4), 0) << form;
    EXPECT_EQ(rig.machine.first_undefined(b, 8 * kThreads), std::nullopt) << form;
  }
}

// Lane 5 holds part of row 9 of A, and lane 30 part of column 7 of B.
TEST(Values, UndefinedFactorsSpoilTheirOwnRowAndColumn) {
  Rig rig;
  const Address a = rig.machine.allocate(128), b = rig.machine.allocate(512);
  const std::string body = R"(mov.b32 %r1, 0; mov.b32 %r2, 0; setp.eq.u32 %p0, %t, 5; setp.eq.u32 %p1, %t, 30;
      @%p0 ld.u32 %r1, [%ag]; @%p1 ld.u32 %r2, [%ag]; mad.wide.u32 %d0, %t, 16, %b;
      mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%r4, %r5, %r6, %r7}, {0, 0, 0, %r1}, {0, %r2}, {0, 0, 0, 0};
      st.v4.u32 [%d0], {%r4, %r5, %r6, %r7};)";
  rig.launch(rig.load(Rig::unit(body)), {{1}, {32}}, {a, b});
  for (uint32_t i = 0; i < 128; ++i) {
    const uint32_t row = i / 16 + i % 4 / 2 * 8, column = i / 4 % 4 * 2 + i % 2;
    EXPECT_EQ(rig.machine.first_undefined(b + Address{4} * i, 4).has_value(), row == 9 || column == 7) << i;
  }
}

TEST(Values, HalvesAreFusedWithOneRounding) {
  constexpr uint32_t kThreads = 1 << 16;
  for (const bool is_bfloat : {false, true}) {
    Rig rig;
    const auto words =
        random_words(size_t{4} * kThreads, is_bfloat ? 0x780f780f : 0x003f003f, is_bfloat ? 0x38003800 : 0);
    const Address a = rig.upload(words), b = rig.machine.allocate(4 * kThreads);
    const std::string body = "mad.wide.u32 %d0, %g, 16, %a; ld.v4.u32 {%r1, %r2, %r3, %r4}, [%d0]; fma.rn." +
                             std::string(is_bfloat ? "bf16x2" : "f16x2") + " %r1, %r1, %r2, %r3; st.u32 [%bg], %r1;";
    rig.launch(rig.load(Rig::unit(body)), {{kThreads / 256}, {256}}, {a, b});
    const auto results = rig.download<uint16_t>(b, size_t{2} * kThreads);
    size_t compared = 0;
    for (size_t i = 0; i < results.size(); ++i) {
      const auto value = [&](size_t source) -> double {
        return (is_bfloat ? from_bf16 : from_f16)(words[i / 2 * 4 + source] >> i % 2 * 16);
      };
      const double product = value(0) * value(1), sum = product + value(2);
      if (std::isfinite(sum) && (sum - product != value(2) || sum - value(2) != product)) continue;  // not exact here
      ASSERT_EQ(results[i], is_bfloat ? to_bf16(sum) : to_f16(sum)) << is_bfloat << " " << i;
      ++compared;
    }
    EXPECT_GT(compared, kThreads);
  }
}

TEST(Values, UnknownFormsAreRefusedByName) {
  for (const std::string opcode :
       {"add.rs.f32", "add.sat.u32", "add.rz.f16", "min.abs.f32", "mul.ftz.f64", "vmad.u32.u32.u32"}) {
    const std::string operands = opcode.ends_with("64") ? " %fd0, %fd1, %fd2;" : " %r1, %r2, %r3;";
    EXPECT_THAT([&] { findings_of_warp(opcode + operands); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(opcode)));
  }
}

}  // namespace
}  // namespace lockstep::vgpu
