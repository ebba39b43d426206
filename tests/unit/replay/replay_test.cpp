#include <gtest/gtest.h>
#include <sys/stat.h>

#include <cstdio>
#include <random>

#include "analysis/instructions/difference.hpp"
#include "replay/call_writer.hpp"

namespace weft::replay {
namespace {

/// A trace folder with a log of made-up code, in which every instruction is one byte long.
class ReplayTest : public testing::Test {
 protected:
  ~ReplayTest() override {
    for (const std::string& path : {folder + "/" + log_name, folder + "/weft", folder})
      std::remove(path.c_str());
  }

  /// Function N lies at 0x100 * N.
  Block block(uint64_t address, size_t count, Ending ending = Ending::none, bool has_switched_stack = false) {
    const Function function = {.module = log.add(Module{"/program"}),
                               .address = address & ~0xffULL,
                               .name = "f" + std::to_string(address >> 8)};
    return {address,
            log.add(function),
            ending,
            false,
            has_switched_stack,
            std::vector<uint8_t>(count, 1),
            std::vector<uint8_t>(count, 0x90)};
  }
  RunId run(uint64_t address, size_t count, Ending ending = Ending::none, bool has_switched_stack = false) {
    return log.extend(empty_run, block(address, count, ending, has_switched_stack));
  }

  void write_call(const std::vector<RunId>& runs, uint64_t limit = UINT64_MAX) {
    CallWriter writer(log, {.number = ++call_count, .function = "f1"}, limit);
    for (std::span<const RunId> rest = runs; !rest.empty();) {
      const size_t count = writer.add_some_runs(rest);
      ASSERT_NE(count, 0U);
      rest = rest.subspan(count);
    }
    writer.finish(TracedCall::End::returned, 1);
  }

  InstructionReader save() const {
    ::mkdir(folder.c_str(), S_IRWXU);
    ::mkdir((folder + "/weft").c_str(), S_IRWXU);
    std::FILE* const file = std::fopen((folder + "/" + log_name).c_str(), "w");
    std::fwrite(bytes.data(), 1, bytes.size(), file);
    std::fclose(file);
    return InstructionReader::open(folder);
  }

  std::vector<uint32_t> block_depths() const {
    std::vector<uint32_t> depths;
    InstructionReader reader = save();
    reader.follow_blocks([&](const InstructionBlock& found) { depths.push_back(found.depth); });
    reader.iterate();
    return depths;
  }

  std::string folder = testing::TempDir() + "weft-replay-" + std::to_string(::getpid());
  std::string bytes;
  LogWriter log{[this](std::string_view frame) { bytes += frame; }};
  uint32_t call_count = 0;
};

TEST_F(ReplayTest, ALimitCutsARunShort) {
  write_call({log.extend(run(0x100, 3, Ending::call), block(0x200, 5))}, 4);
  InstructionReader reader = save();
  std::vector<uint64_t> addresses;
  reader.follow_instructions([&](const Instruction& instruction) { addresses.push_back(instruction.ip); });
  reader.iterate();
  EXPECT_EQ(addresses, (std::vector<uint64_t>{0x100, 0x101, 0x102, 0x200}));
}

TEST_F(ReplayTest, AWordThatIsNoRunIsRefused) {
  CallWriter writer(log, {.number = 1}, UINT64_MAX);
  const RunId last = run(0x100, 1);
  for (const RunId bad : {empty_run, last + 1, UINT32_MAX})
    EXPECT_EQ(writer.add_some_runs(std::vector{last, bad, last}), 1U);
}

TEST_F(ReplayTest, ALongjmpUnwindsToItsFunction) {
  write_call({run(0x100, 1, Ending::call), run(0x200, 1, Ending::call), run(0x300, 1, Ending::call),
              run(0x400, 1, Ending::indirect_jump, true), run(0x250, 1, Ending::return_), run(0x101, 1)});
  EXPECT_EQ(block_depths(), (std::vector<uint32_t>{0, 1, 2, 3, 1, 0}));
}

TEST_F(ReplayTest, AReturnCanSkipAFrameOrGoElsewhere) {
  write_call({run(0x100, 1, Ending::call), run(0x200, 1, Ending::call), run(0x300, 1, Ending::return_),
              run(0x101, 1, Ending::call), run(0x200, 1, Ending::call), run(0x300, 1, Ending::return_),
              run(0x400, 1)});
  EXPECT_EQ(block_depths(), (std::vector<uint32_t>{0, 1, 2, 0, 1, 2, 1}));
}

TEST_F(ReplayTest, EveryRangeHasTheDepthsOfTheWhole) {
  // A recursion that is many frames long, down and up again.
  constexpr uint64_t depth = 300'000;
  std::vector<RunId> runs(depth, run(0x100, 2, Ending::call));
  runs.insert(runs.end(), depth + 1, run(0x102, 2, Ending::return_));
  write_call(runs);
  InstructionReader reader = save();
  for (const uint64_t begin : {0, 262'143, 262'144, 600'001, 786'431, 1'199'999}) {
    reader.select_range(begin, begin + 3);
    uint64_t index = begin;
    reader.follow_instructions([&](const Instruction& instruction) {
      EXPECT_EQ(instruction.depth, index / 2 <= depth ? index / 2 : 2 * depth - index / 2);
      EXPECT_EQ(instruction.index, index++);
    });
    reader.iterate();
    EXPECT_EQ(index, begin + 3);
  }
}

TEST_F(ReplayTest, AHandlerCanStop) {
  write_call({run(0x100, 2)});
  write_call({run(0x200, 9)});
  InstructionReader reader = save();
  reader.select_call(2);
  uint64_t latest = 0;
  reader.follow_instructions([&](const Instruction& instruction) {
    return (latest = instruction.offset) == 4 ? Flow::stop : Flow::proceed;
  });
  EXPECT_EQ(reader.iterate(), Flow::stop);
  EXPECT_EQ(latest, 4U);
  EXPECT_THROW(reader.select_call(3), Error);
}

/// Checksums stop accidents, but not a file that was made to deceive.
TEST_F(ReplayTest, NonsenseWithRightChecksumsIsSurvived) {
  std::mt19937 random(1);
  const auto below = [&](uint32_t bound) { return static_cast<uint32_t>(random() % bound); };
  std::vector<RunId> runs(12);
  for (size_t index = 0; index < runs.size(); ++index)
    runs[index] = run(0x100 * (index / 2) + index % 2, 1 + index, Ending(index % 6));
  write_call(runs);
  const std::string sound = bytes;
  uint64_t replayed = 0;
  for (int round = 0; round < 1500; ++round) {
    bytes = sound;
    std::string code =
        encode(block(0x700, 2)) + encode_run(below(14), below(14)) + encode(Function{below(2), below(9)});
    code[below(static_cast<uint32_t>(code.size()))] = static_cast<char>(below(round % 2 == 0 ? 4 : 256));
    log.frames().write({.kind = FrameKind::code}, code);
    std::vector<uint32_t> words(40);
    for (uint32_t& word : words)
      word = below(6) == 0 ? marker_bit | below(7) << 24 | below(4) : 1 + below(12);
    log.frames().write({.kind = FrameKind::path, .call = 1, .instructions = below(300), .depth = below(16)},
                       {reinterpret_cast<const char*>(words.data()), words.size() * sizeof words[0]});

    InstructionReader reader = save();
    reader.follow_instructions(
        [&](const Instruction& instruction) { replayed += instruction.bytes[0] != 0 ? 1 : 0; });
    reader.follow_marks([](const InstructionMark&) {});
    reader.iterate();
    Log opened(folder);
    const analysis::InstructionProfile profile = analysis::profile_instructions(opened, opened.calls());
    ASSERT_EQ(profile.tree[0].counts.total, profile.instructions);
    ASSERT_TRUE(
        analysis::compare_calls({{{&opened, &opened.call(1)}, {&opened, &opened.call(1)}}}).are_paths_same());
  }
  EXPECT_GT(replayed, 1500U * 78);
}

}  // namespace
}  // namespace weft::replay
