// What the ledger counts of a kernel, and what its mutants do.
#include <gmock/gmock.h>

#include <set>

#include "gpu/virtual/coverage/ledger.h"
#include "tests/virtual_gpu/rig.h"

namespace lockstep::vgpu {
namespace {

// A kernel of Rig's whose own instructions stand on line 1 of mine.cu, run in one block.
class CountedKernel {
 public:
  explicit CountedKernel(const std::string& body, const std::string& before = "") {
    rig.machine.ledger().lists_mutants = true;
    const std::string files = ".file 1 \"mine.cu\"\n.file 2 \"/usr/local/cuda/include/cuda_fp16.h\"\n";
    kernel_ = &rig.load(Rig::unit(".loc 1 1 0\n" + body, files + before));
    maps = rig.machine.ledger().take();
  }

  LaunchOutcome run(uint32_t threads) {
    a_ = rig.upload(std::vector<uint32_t>(128, 7));
    return rig.launch(*kernel_, {.block = {threads}}, {a_, a_});
  }
  uint32_t first_word() { return rig.download<uint32_t>(a_, 1)[0]; }

  // The lines with an instruction that has not run since the last time, and those with a branch that has not.
  using Gaps = std::pair<std::set<uint32_t>, std::set<uint32_t>>;
  Gaps gaps() {
    CodeCoverage coverage = rig.machine.ledger().take();
    coverage.absorb(maps);
    Gaps gaps;
    coverage = parse_coverage(coverage_text(coverage));
    for (const auto& [key, function] : coverage.functions) {
      const FunctionMap& map = *function.map;
      for (const auto& piece : map.pieces) {
        if (!function.has_reached(piece.point)) gaps.first.insert(map.sites[piece.site].line);
      }
      for (const auto& [site, first, count] : map.branches) {
        for (uint32_t i = 0; i < count; ++i) {
          if (!function.has_reached(first + i)) gaps.second.insert(map.sites[site].line);
        }
      }
    }
    return gaps;
  }

  // The one on line 2 that has these words.
  void mutate(const std::string& change) {
    const auto& [key, function] = *maps.functions.begin();
    for (const FunctionMap::Mutant& mutant : function.map->mutants) {
      if (mutant.change != change || function.map->sites[function.map->pieces[mutant.piece].site].line != 2) continue;
      return rig.machine.set_mutant(key, mutant.number);
    }
    FAIL() << "there is no such mutant";
  }

  Rig rig;
  CodeCoverage maps;

 private:
  Kernel* kernel_;
  Address a_ = 0;
};

using Gaps = CountedKernel::Gaps;

TEST(CodeCoverage, FollowsBothWaysOfABranchAndCountsConstantsThatWereFolded) {
  CountedKernel kernel(R"(
      .loc 1 2 0 setp.lt.u32 %p0, %t, 4; @%p0 bra SMALL;
      .loc 1 3 0 mov.u32 %r0, 1; bra.uni END;
      SMALL: .loc 1 4 0 mov.u32 %r1, 2;
      END: .loc 1 5 0 mov.u32 %r2, 3;)");
  EXPECT_EQ(kernel.gaps(), (Gaps{{1, 2, 3, 4, 5}, {2}}));
  kernel.run(5);
  EXPECT_EQ(kernel.gaps(), Gaps());
  kernel.run(4);
  EXPECT_EQ(kernel.gaps(), (Gaps{{3}, {2}}));
}

TEST(CodeCoverage, AMaskedInstructionRunsOnlyWhereItsMaskHolds) {
  CountedKernel kernel(R"(
      setp.gt.u32 %p0, %t, 1;
      .loc 1 2 0 @%p0 st.u32 [%ag], %t;
      .loc 1 3 0 @!%p0 ret;
      .loc 1 4 0 st.u32 [%ag], %t;)");
  kernel.run(2);
  EXPECT_EQ(kernel.gaps(), (Gaps{{2, 4}, {2, 3}}));
  kernel.run(3);
  EXPECT_EQ(kernel.gaps(), Gaps());
}

TEST(CodeCoverage, FollowsJumpTablesAndCalls) {
  CountedKernel kernel(R"(
      TABLE: .branchtargets ZERO, ONE, TWO;
      .loc 1 2 0 brx.idx %t, TABLE;
      ZERO: .loc 1 3 0 ret;
      ONE: .loc 1 4 0 call.uni helper; ret;
      TWO: .loc 1 5 0 ret; .loc 1 9 0)",
                       ".func helper() { .loc 1 7 0 ret; }");
  kernel.run(1);
  EXPECT_EQ(kernel.gaps(), (Gaps{{4, 5, 7, 9}, {2}}));
  kernel.run(3);
  EXPECT_EQ(kernel.gaps(), (Gaps{{9}, {}}));
}

TEST(CodeCoverage, TheToolkitsLinesCountForTheirCaller) {
  CountedKernel kernel(R"(ret; .loc 1 2 0 .loc 2 800 0, function_name F, inlined_at 1 2 0 mov.u32 %r0, 1;)");
  kernel.run(1);
  EXPECT_EQ(kernel.gaps(), (Gaps{{2}, {}}));
}

TEST(Mutants, DoWhatTheirWordsSayAndLeaveAgain) {
  struct Example {
    const char *instruction, *change;
    uint32_t before, after;
  };
  for (const auto& [instruction, change, before, after] : std::vector<Example>{
           {"add.s32 %r0, %r1, 3;", "integer + becomes -", 10, 4},
           {"add.s32 %r0, %r1, 3;", "the constant 3 becomes 4", 10, 11},
           {"mad.lo.s32 %r0, %r1, 2, 1;", "integer a * b + c becomes a * b", 15, 14},
           {"div.u32 %r0, %r1, 4;", "integer / becomes %", 1, 3},
           {"neg.s32 %r0, %r1;", "neg(x) becomes x", 0U - 7, 7},
           {"mov.f32 %r0, 0f3F800000;", "the constant 1 becomes 2", 0x3f800000, 0x40000000},
           {"mul.rn.f32 %r0, 0f3F800000, 0f3F800000;", "floating-point * becomes +", 0x3f800000, 0x40000000},
           {"setp.lt.s32 %p0, %r1, 7; selp.u32 %r0, 1, 2, %p0;", "integer < becomes <=", 2, 1},
           {"setp.eq.s32 %p0, %r1, 7; selp.u32 %r0, 1, 2, %p0;", "integer == becomes !=", 1, 2},
           {"setp.eq.s32 %p0, %r1, 7; selp.u32 %r0, 1, 2, %p0;", "c ? a : b becomes c ? b : a", 1, 2},
           {"mov.u32 %r0, 4; shfl.sync.bfly.b32 %r2, %r1, %r0, 0, 1;", "the constant 4 becomes 2", 4, 2},
           {"and.b32 %r0, %r1, 1073741822;", "the constant 1073741822 becomes 1073741820", 6, 4},
           {".reg .u16 %flag; mov.u16 %flag, 1; cvt.u32.u16 %r0, %flag;", "the constant 1 becomes 0", 1, 0},
           {"mov.u32 %r0, 0;", "a stored 0 becomes another number", 0, 0x3f800000},
           {"mov.u32 %r0, %ntid.x;", "blockDim.x is 1 too large", 1, 2},
           {"st.u32 [%a+4], 1; ld.u32 %r0, [%a];", "a load from global memory goes to the next element", 7, 1},
           {"st.u32 [%a+4], 1; ld.u32 %r0, [%a+4];", "a store to global memory is dropped", 1, 7},
           {"mov.u32 %r0, 0; setp.eq.u32 %p0, %t, 1; @%p0 ld.u32 %r0, [%a];", "a load loses its mask", 0, 7},
           {"atom.add.u32 %r2, [%a], 2; bra L; trap; L: ld.u32 %r0, [%a]; add.u32 %r0, %r0, %r2;",
            "an atomic add becomes a plain load and store", 16, 16}}) {
    SCOPED_TRACE(change);
    CountedKernel kernel(std::string("ld.u32 %r1, [%a]; .loc 1 2 0 ") + instruction + " .loc 1 3 0 st.u32 [%a], %r0;");
    kernel.mutate(change);
    kernel.run(1);
    EXPECT_EQ(kernel.first_word(), after);
    kernel.rig.machine.set_mutant(0, 0);
    kernel.run(1);
    EXPECT_EQ(kernel.first_word(), before);
  }
}

TEST(Mutants, AnAddendThatIsAlwaysZeroIsNotDropped) {
  for (const auto& [body, expected] : std::vector<std::pair<std::string, int>>{
           {"fma.rn.f32 %r0, %t, %t, 0f00000000;", 0},
           {"mov.f32 %r1, 0f00000000; fma.rn.f32 %r0, %t, %t, %r1;", 0},
           {"mov.f32 %r1, 0f3F800000; fma.rn.f32 %r0, %t, %t, %r1;", 1},
           {"mov.u32 %r1, %tid.x; fma.rn.f32 %r0, %t, %t, %r1;", 1},
           {"mov.f32 %r0, 0f00000000; L: fma.rn.f32 %r0, %t, %t, %r0; setp.eq.u32 %p0, %r0, 1; @%p0 bra L;", 1}}) {
    const CountedKernel kernel(body + " st.u32 [%a], %r0;");
    const auto& mutants = kernel.maps.functions.begin()->second.map->mutants;
    EXPECT_EQ(std::ranges::count(mutants, "floating-point a * b + c becomes a * b", &FunctionMap::Mutant::change),
              expected)
        << body;
  }
}

TEST(Mutants, APlainUpdateOrADroppedBarrierIsARace) {
  for (const auto& [body, change] : std::vector<std::pair<std::string, std::string>>{
           {".loc 1 2 0 red.global.add.u32 [%a], %t;", "an atomic add becomes a plain load and store"},
           {"st.u32 [%ag], %t; .loc 1 2 0 bar.sync 0; .loc 1 3 0 ld.u32 %r1, [%a]; st.u32 [%ag+256], %r1;",
            "a barrier is dropped"}}) {
    CountedKernel kernel(body);
    kernel.run(64);
    const size_t before = kernel.rig.machine.findings().take().size();
    kernel.mutate(change);
    kernel.run(64);
    EXPECT_EQ(before, 0) << change;
    EXPECT_THAT(kernel.rig.machine.findings().take(),
                testing::Contains(testing::Field(&Finding::kind, FindingKind::data_race)));
  }
}

TEST(Mutants, OneThatLoopsOnIsStoppedByCount) {
  CountedKernel kernel(R"(
      mov.u64 %d0, 0;
      LOOP: .loc 1 2 0 add.s64 %d0, %d0, 1; .loc 1 3 0 setp.lt.s64 %p0, %d0, 5000; @%p0 bra LOOP;)");
  kernel.rig.machine.ledger().most_rounds = 10'000;
  EXPECT_EQ(kernel.run(1), LaunchOutcome::completed);
  EXPECT_EQ(kernel.rig.machine.ledger().take().longest_loop, 4096);
  kernel.mutate("integer + becomes -");
  EXPECT_EQ(kernel.run(1), LaunchOutcome::deadlock);
}

}  // namespace
}  // namespace lockstep::vgpu
