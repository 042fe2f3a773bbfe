// Two kernels of different streams share a lock or a flag, and run in the order that hides their fault.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/error.h"
#include "tests/virtual_gpu/rig.h"

namespace lockstep::vgpu {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Words = std::vector<uint32_t>;

// a has the lock, and a count that it guards.
const std::string kCountUnderTheLock = R"(
    take: atom.cas.b32 %r1, [%a], 0, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra take; fence.sc.gpu;
    ld.u32 %r2, [%a+4]; add.u32 %r2, %r2, 1; st.u32 [%a+4], %r2;
    fence.sc.gpu; atom.exch.b32 %r1, [%a], 0;
)";

class Reruns : public testing::Test {
 protected:
  Reruns() { rig.clocks[1] = rig.clocks[2] = rig.clocks[0]; }

  void launch(const Kernel& kernel, StreamId stream, Address b) { rig.launch(kernel, {}, {lock, b}, stream); }
  void fill(Address word, int byte, StreamId stream) {
    std::memset(rig.machine.begin("memset", rig.queue(stream)).write({word, 4}, "the destination"), byte, 4);
  }
  std::vector<std::string> take_messages() {
    std::vector<std::string> messages;
    for (const Finding& finding : rig.machine.findings().take()) messages.push_back(finding.message);
    return messages;
  }

  std::string printed;
  Rig rig{{.print = [this](std::string_view text) { printed += text; }}};
  const Address lock = rig.upload(Words(2)), data = rig.upload(Words(2)), other = rig.upload(Words(2));
  const Kernel& counts = rig.load(Rig::unit(kCountUnderTheLock));
  const Kernel& reads_after = rig.load(Rig::unit(kCountUnderTheLock + "ld.u32 %r1, [%b];" + Rig::kUseLoads));
  const Kernel& writes_before = rig.load(Rig::unit("st.u32 [%b], 1;" + kCountUnderTheLock));
};

TEST_F(Reruns, NameTheStreamsAndTheFlagOfTheFirstRun) {
  launch(writes_before, 2, data);
  launch(reads_after, 1, data);
  ASSERT_EQ(rig.machine.findings().all().size(), 1U);
  const Finding& race = rig.machine.findings().all()[0];
  EXPECT_THAT(race.message,
              HasSubstr("a read and a write of allocation 2 + 0 (8 bytes) by k on stream 1 and k on stream 2"));
  EXPECT_THAT(race.advice, HasSubstr("They share allocation 1 + 0 (8 bytes)."));
}

TEST_F(Reruns, LeaveNoTraceInMemoryOrInTheOutput) {
  const Kernel& prints =
      rig.load(Rig::unit(kCountUnderTheLock + R"(
      st.u32 [%b], %r2; cvta.global.u64 %d0, text;
      { .param .b64 format; .param .b64 values; .param .b32 result; st.param.b64 [format], %d0;
        st.param.b64 [values], 0; call.uni (result), vprintf, (format, values); })",
                         R"(.extern .func (.param .b32 result) vprintf(.param .b64 format, .param .b64 values);
         .global .b8 text[2] = {120, 0};)"));
  launch(prints, 1, data);
  launch(prints, 2, other);
  EXPECT_THAT(take_messages(), IsEmpty());
  EXPECT_EQ(printed, "xx");
  EXPECT_THAT(rig.download<uint32_t>(lock, 2), ElementsAre(0, 2));
  EXPECT_THAT(rig.download<uint32_t>(data, 1), ElementsAre(1));
  EXPECT_THAT(rig.download<uint32_t>(other, 1), ElementsAre(2));
}

TEST_F(Reruns, RepeatTheAccessesOfAMemsetThatOnlyTheLockHadOrdered) {
  fill(data, 0, 1);
  launch(counts, 1, 0);
  launch(reads_after, 2, data);
  EXPECT_THAT(take_messages(), ElementsAre(HasSubstr("by k on stream 2 and memset on stream 1")));
}

// The kernel goes out of bounds unless it finds the index that it found the first time.
TEST_F(Reruns, GiveEachKernelItsInputsThoughTheyWereOverwrittenAndFreed) {
  const Kernel& indexes =
      rig.load(Rig::unit("ld.u32 %r3, [%b]; mad.wide.u32 %d0, %r3, 4, %b; st.u32 [%d0], 99;" + kCountUnderTheLock));
  for (const size_t size : {8, 8 << 20}) {
    const Address scratch = rig.machine.allocate(size), late = scratch + size - 8;
    fill(late, 0, 1);
    launch(indexes, 1, late);
    fill(late, 0x7f, 1);
    rig.machine.free(scratch, rig.queue(1));
    fill(other, 0, 2);
    launch(indexes, 2, other);
    EXPECT_THAT(take_messages(), IsEmpty()) << size;
  }
}

TEST_F(Reruns, SeeTheMemoryThatTheHostHadOverwrittenBeforeItsOperationBegan) {
  const Kernel& asserts =
      rig.load(Rig::unit("ld.u32 %r3, [%b]; setp.ne.u32 %p1, %r3, 0; @%p1 trap;" + kCountUnderTheLock));
  launch(asserts, 1, data);
  rig.machine.expect_write(data, 4);
  rig.machine.unchecked(data, 4)[0] = std::byte{1};
  rig.machine.begin("an operator", rig.queue(1)).write({data, 4}, "the result");
  launch(counts, 2, 0);
  EXPECT_THAT(take_messages(), IsEmpty());
}

TEST_F(Reruns, TakeNoWaitForADeadlockWhileMemsetsComeBeforeTheFlag) {
  const Kernel& raises = rig.load(Rig::unit("st.release.gpu.u32 [%a], 1;"));
  const Kernel& waits = rig.load(
      Rig::unit("poll: ld.acquire.gpu.u32 %r1, [%a]; setp.eq.u32 %p0, %r1, 0; @%p0 bra poll; st.u32 [%b], 1;"));
  for (int memsets = 0; memsets < 100; ++memsets) fill(memsets == 0 ? data : other, 0, 1);
  launch(raises, 1, 0);
  launch(waits, 2, data);
  EXPECT_THAT(take_messages(), IsEmpty());
}

TEST_F(Reruns, TakeNoWaitForADeadlockIfALaterKernelMayGiveTheLockBack) {
  const Kernel& takes = rig.load(Rig::unit(
      "take: atom.acquire.gpu.cas.b32 %r1, [%a], 0, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra take; fence.sc.gpu;"));
  const Kernel& writes = rig.load(Rig::unit("st.u32 [%b], 1;"));
  const Kernel& gives = rig.load(Rig::unit("st.release.gpu.u32 [%a], 0;"));
  for (const StreamId stream : {1, 2}) {
    launch(takes, stream, 0);
    launch(writes, stream, data);
    launch(gives, stream, 0);
  }
  EXPECT_THAT(take_messages(), IsEmpty());
}

TEST_F(Reruns, FindARaceWithAWriteThatAnotherHasReplacedUnderTheLock) {
  fill(lock + 4, 0, 1);
  launch(counts, 1, 0);
  launch(counts, 2, 0);
  EXPECT_THAT(take_messages(), testing::Contains(HasSubstr("memset on stream 1")));
}

TEST_F(Reruns, DoNotPassAnInstructionThatTheyAloneReachAndCannotRun) {
  const Kernel& lacks_if_first =
      rig.load(Rig::unit(kCountUnderTheLock + "setp.eq.u32 %p1, %r2, 1; @%p1 vmad.u32.u32.u32 %r3, %r1, %r2, %r2;"));
  launch(counts, 1, 0);
  EXPECT_THAT([&] { launch(lacks_if_first, 2, 0); }, testing::ThrowsMessage<Error>(HasSubstr("vmad")));
}

TEST_F(Reruns, LeaveOutAKernelWhosePinnedInputTheHostHasChanged) {
  const Kernel& asserts = rig.load(Rig::unit("ld.u32 %r3, [%b]; setp.ne.u32 %p1, %r3, 0; @%p1 trap;"));
  const Address pinned = rig.machine.allocate(4, MemoryKind::pinned);
  auto& word = *reinterpret_cast<uint32_t*>(pinned);
  launch(counts, 1, 0);
  word = 0;
  launch(asserts, 2, pinned);
  word = 1;
  launch(counts, 2, 0);
  EXPECT_THAT(take_messages(), IsEmpty());
}

TEST_F(Reruns, IncludeKernelsWhoseManagedMemoryTheHostHasLeftAlone) {
  const Address managed = rig.machine.allocate(4, MemoryKind::managed);
  launch(writes_before, 1, managed);
  launch(reads_after, 2, managed);
  EXPECT_THAT(take_messages(), ElementsAre(HasSubstr("a write and a read")));
}

TEST_F(Reruns, GoNoFurtherThanACopyThatWouldHaveAnotherResult) {
  const Kernel& notes = rig.load(Rig::unit(kCountUnderTheLock + "st.u32 [%b], %r2;"));
  const Kernel& compares =
      rig.load(Rig::unit("ld.v2.u32 {%r3, %r4}, [%b]; setp.ne.u32 %p1, %r3, %r4; @%p1 trap;" + kCountUnderTheLock));
  launch(counts, 1, 0);
  launch(notes, 2, data);
  rig.machine.begin("copy", rig.queue(2)).copy({data + 4, 4}, {data, 4});
  launch(compares, 2, data);
  launch(counts, 1, 0);
  EXPECT_THAT(take_messages(), IsEmpty());
}

TEST_F(Reruns, FindAFaultThatComesAfterThousandsOfRightLaunchesOfTheSameKernels) {
  for (int round = 0; round < 2000; ++round) {
    launch(writes_before, 1, data);
    launch(reads_after, 2, other);
  }
  EXPECT_THAT(take_messages(), IsEmpty());
  launch(writes_before, 1, data);
  launch(reads_after, 2, data);
  EXPECT_THAT(take_messages(), ElementsAre(HasSubstr("allocation 2 + 0")));
}

}  // namespace
}  // namespace lockstep::vgpu
