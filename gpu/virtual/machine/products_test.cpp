// Consecutive mma with one A run as a single product. That must not show.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

#include "tests/virtual_gpu/rig.h"

namespace lockstep::vgpu {
namespace {

constexpr size_t kRegisters = 20, kWordsOfAll = kRegisters * 32;

// D, A, B and C, each by its first register.
using Product = std::array<int, 4>;

std::vector<uint32_t> registers_after(std::span<const Product> products, const char* type, const char* between) {
  std::string body;
  for (size_t i = 0; i < kRegisters; ++i) body += fmt::format("ld.u32 %r{}, [%ag+{}];", i, 128 * i);
  const auto four = [](int first) {
    return fmt::format("{{%r{},%r{},%r{},%r{}}}", first, first + 1, first + 2, first + 3);
  };
  for (const auto& [d, a, b, c] : products) {
    body += fmt::format("mma.sync.aligned.m16n8k16.row.col.f32.{0}.{0}.f32 {1}, {2}, {{%r{3},%r{4}}}, {5}; {6}", type,
                        four(d), four(a), b, b + 1, four(c), between);
  }
  for (size_t i = 0; i < kRegisters; ++i) body += fmt::format("st.u32 [%ag+{}], %r{};", 128 * i, i);

  std::mt19937 random(1);
  std::vector<uint32_t> words(kWordsOfAll);
  for (uint32_t& word : words) word = (random() & 0x83ff83ff) | 0x3c003c00;  // moderate in each of the three types
  Rig rig;
  const Address a = rig.upload(words);
  rig.launch(rig.load(Rig::unit(body)), {{1}, {32}}, {a, 0});
  EXPECT_TRUE(rig.machine.findings().all().empty());
  std::vector<uint32_t> result = rig.download<uint32_t>(a, kWordsOfAll);
  EXPECT_NE(result, words);
  return result;
}

TEST(Products, InARowGiveTheSameBitsAsOneByOne) {
  const std::vector<Product> rows[] = {
      {{8, 0, 4, 8}, {12, 0, 6, 12}, {16, 0, 5, 16}},  // independent
      {{8, 0, 4, 8}, {8, 0, 6, 8}},                    // one sum
      {{8, 0, 4, 8}, {12, 0, 8, 12}},                  // a result is the next B
      {{8, 0, 4, 8}, {12, 0, 6, 8}},                   // or the next C
      {{8, 0, 12, 8}, {12, 0, 6, 16}},                 // an earlier B is overwritten
      {{8, 0, 4, 8}, {12, 16, 4, 12}},                 // another A
  };
  for (const char* type : {"f16", "bf16"}) {
    for (const std::vector<Product>& row : rows)
      EXPECT_EQ(registers_after(row, type, ""), registers_after(row, type, "bar.warp.sync -1;")) << type << &row - rows;
  }
}

}  // namespace
}  // namespace lockstep::vgpu
