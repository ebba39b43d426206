#include "unwind/own_stack.hpp"

#include <alloca.h>
#include <execinfo.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <random>
#include <thread>

#include "unwind/x86/tables.hpp"
#include "unwind/x86/walk.hpp"

// Calls a function with `rbp` as the frame pointer, and has no unwind table.
extern "C" void call_without_table(void (*function)(), uint64_t rbp);
__asm__(R"(
  .text
call_without_table:
  push %rbp
  mov %rsp, %rbp
  test %rsi, %rsi
  cmovnz %rsi, %rbp
  call *%rdi
  pop %rbp
  ret)");

namespace weft::unwind {
namespace {

struct Seen {
  StackHeader header;
  std::vector<uint64_t> frames;
  std::vector<uint64_t> by_glibc;
  std::string modules;
};
Seen seen;
size_t depth = 128;
volatile int sink = 0;

[[gnu::noinline]] void look() {
  char record[stack_record_capacity(128)];
  const size_t size = write_own_stack(__builtin_dwarf_cfa(), depth, record);
  std::memcpy(&seen.header, record, sizeof seen.header);
  seen.frames.resize(seen.header.frame_count);
  std::memcpy(seen.frames.data(), record + sizeof seen.header, seen.frames.size() * 8);
  seen.modules.assign(record + sizeof seen.header + seen.frames.size() * 8, record + size);

  void* addresses[256];
  const int count = backtrace(addresses, 256);
  auto* first = std::find(addresses, addresses + count, __builtin_return_address(0));
  seen.by_glibc.clear();
  for (; first != addresses + count; ++first) seen.by_glibc.push_back(reinterpret_cast<uint64_t>(*first));
  --seen.by_glibc.at(0);
}

[[gnu::noinline]] void descend(int levels, void (*last)() = look) {
  volatile unsigned char padding[3000];
  padding[0] = 1;
  levels == 0 ? last() : descend(levels - 1, last);
  sink = padding[0];
}

void expect_whole() {
  EXPECT_EQ(seen.header.flags, 0);
  EXPECT_EQ(seen.frames, seen.by_glibc);
}

TEST(OwnStack, EqualsGlibcsColdAndCached) {
  for (int round = 0; round < 2; ++round) {
    descend(60);
    expect_whole();
    EXPECT_GT(seen.frames.size(), 60U);
    EXPECT_NE(seen.modules.find("libc.so.6"), std::string::npos);
    EXPECT_NE(seen.modules.find("unwind_tests"), std::string::npos);
  }
}

TEST(OwnStack, ReachesAThreadsStart) {
  std::thread([] { descend(3); }).join();
  expect_whole();
}

TEST(OwnStack, PassesRealignedAndVariableFrames) {
  descend(1, [] {
    alignas(256) volatile unsigned char aligned[256];
    auto* const variable = static_cast<volatile unsigned char*>(alloca(sink + 100));
    aligned[0] = 1;
    variable[0] = 1;
    look();
    sink = aligned[0] + variable[0];
  });
  expect_whole();
}

TEST(OwnStack, PassesAHandlerOnItsOwnStack) {
  std::vector<char> memory(1 << 18);
  const stack_t stack = {memory.data(), 0, memory.size()};
  stack_t earlier;
  sigaltstack(&stack, &earlier);
  struct sigaction action{};
  action.sa_handler = [](int) { descend(2); };
  action.sa_flags = SA_ONSTACK;
  sigaction(SIGUSR1, &action, nullptr);
  descend(5, [] { sink = raise(SIGUSR1); });
  sigaltstack(&earlier, nullptr);
  expect_whole();
}

TEST(OwnStack, MarksACut) {
  depth = 5;
  descend(10);
  depth = 128;
  EXPECT_EQ(seen.header.flags, stack_cut);
  EXPECT_EQ(seen.frames, std::vector(seen.by_glibc.begin(), seen.by_glibc.begin() + 5));
}

TEST(OwnStack, GuessesFromAFramePointer) {
  look();
  const uint64_t outermost = seen.frames.back();
  call_without_table(look, 0);
  EXPECT_EQ(seen.header.flags, stack_guessed);
  EXPECT_EQ(seen.frames.back(), outermost);
}

TEST(OwnStack, SurvivesAWildFramePointer) {
  void* const forbidden = mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (const uint64_t rbp :
       {reinterpret_cast<uint64_t>(forbidden), uint64_t{0x7fffffffeff8}, -uint64_t{16}, uint64_t{8}}) {
    errno = 0;
    call_without_table(look, rbp);
    EXPECT_EQ(seen.header.flags, stack_guessed | stack_cut);
    EXPECT_EQ(seen.frames.size(), 1U);
    EXPECT_EQ(errno, 0);
  }
  munmap(forbidden, 4096);
}

/// A common part, and an entry for addresses 0x1000 to 0x1040 as ld writes it for a PLT.
const std::vector<uint8_t> plt_table = {20,   0,    0,  0,    0,    0,    0,    0,    1,    'z',  'R',  0,
                                        1,    0x78, 16, 1,    0x03, 0x0c, 7,    8,    0x90, 1,    0,    0,
                                        32,   0,    0,  0,    28,   0,    0,    0,    0,    0x10, 0,    0,
                                        0x40, 0,    0,  0,    0,    0x0e, 16,   0x46, 0x0e, 24,   0x4a, 0x0f,
                                        11,   0x77, 8,  0x80, 0,    0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22};

Rule rule_in(const std::vector<uint8_t>& table, uint64_t address) {
  return find_rule({.frames = {table.data(), 0x5000, table.size()}}, address);
}

TEST(Tables, SimplifyThePltsExpression) {
  EXPECT_EQ(rule_in(plt_table, 0x1006).offset, 24);
  EXPECT_EQ(rule_in(plt_table, 0x1010).offset, 8);
  EXPECT_EQ(rule_in(plt_table, 0x101b).offset, 16);
  EXPECT_EQ(rule_in(plt_table, 0x1040).step, Step::none);
}

TEST(Tables, GiveUsableRulesWhenDamaged) {
  std::mt19937 random(1);
  for (int round = 0; round < 50'000; ++round) {
    std::vector<uint8_t> table = plt_table;
    for (int count = 0; count < 3; ++count) table[random() % table.size()] = static_cast<uint8_t>(random());
    const Rule rule = rule_in(table, 0x1000 + random() % 0x40);
    ASSERT_LT(rule.base, rip);
    ASSERT_TRUE(rule.step != Step::in_register || rule.extra < rip);
  }
}

}  // namespace
}  // namespace weft::unwind
