// A format other than weft's own can name the code in its stacks.

#include <gtest/gtest.h>

#include <weft/stack.hpp>

#include "made_up_trace.hpp"

namespace weft {
namespace {

constexpr uint64_t python_pid = 7, checkout_id = 1, idle_id = 2;

class MadeUpCode final : public model::CodeSource {
 public:
  std::vector<model::Mapping> read_mappings() override {
    if (std::exchange(has_given_mappings_, true)) return {};
    return {{.since_ns = 100,
             .pid = python_pid,
             .begin = 0x5000,
             .end = 0x6000,
             .bias = 0x4000,
             .path = "/opt/python"}};
  }
  std::vector<std::string> read_kernel_symbols() override { return {"ff00 T schedule\nff80 T next_one\n"}; }
  std::string jit_map(uint64_t pid) const override { return pid == python_pid ? "9000 100 compiled\n" : ""; }
  std::span<const Frame> user_frames(uint64_t pid, uint64_t address) override {
    return pid == python_pid && address == checkout_id ? std::span(python_) : std::span<const Frame>();
  }
  std::span<const Frame> kernel_frames(uint64_t address) override {
    return {&idle_, address == idle_id ? 1U : 0U};
  }

 private:
  bool has_given_mappings_ = false;
  const Frame python_[2] = {
      {.symbol = "total", .module = "[python]", .file = "cart.py", .line = 3, .is_inlined = true},
      {.symbol = "checkout", .module = "[python]", .file = "shop.py", .line = 12}};
  const Frame idle_ = {.symbol = "do_idle", .module = "[kernel]"};
};

struct TraceWithCode final : MadeUpTrace {
  std::unique_ptr<model::CodeSource> open_code() const override { return std::make_unique<MadeUpCode>(); }
};

using FrameTexts = std::vector<std::string>;

FrameTexts texts_of(std::span<const Frame> frames) {
  FrameTexts texts;
  for (const Frame& frame : frames) {
    std::string& text = texts.emplace_back(frame.symbol).append(" in ").append(frame.module);
    if (frame.line != 0) text.append(" at ").append(frame.file).append(":" + std::to_string(frame.line));
  }
  return texts;
}

TEST(CodeSource, NamedFramesComeAmongThoseOfMappedAndGeneratedCode) {
  const Reader reader = read_trace(std::make_unique<TraceWithCode>());
  Symbolizer symbolizer(reader);
  const uint64_t addresses[] = {0x9010, checkout_id, 0x5020};
  const std::span<const Frame> frames = symbolizer.user_frames(0, python_pid, 200, addresses);
  ASSERT_EQ(texts_of(frames), (FrameTexts{"compiled in [jit]", "total in [python] at cart.py:3",
                                          "checkout in [python] at shop.py:12", " in python"}));
  EXPECT_EQ(frames[2].address, checkout_id);
  EXPECT_EQ(frames[3].module_address, 0x1020U);
  EXPECT_EQ(texts_of(symbolizer.user_frames(0, python_pid + 1, 200, addresses)), FrameTexts(3, " in "));
}

TEST(CodeSource, MappingsApplyFromTheirTimeWhateverTheOffset) {
  Reader reader = read_trace(std::make_unique<TraceWithCode>());
  reader.set_offset(0, -1000);
  Symbolizer symbolizer(reader);
  const uint64_t addresses[] = {0x5020};
  EXPECT_EQ(symbolizer.user_frames(0, python_pid, -901, addresses)[0].module, "");
  EXPECT_EQ(symbolizer.user_frames(0, python_pid, -900, addresses)[0].module, "python");
}

TEST(CodeSource, KernelFramesAreNamedByTheTraceOrByItsTable) {
  const Reader reader = read_trace(std::make_unique<TraceWithCode>());
  const uint64_t addresses[] = {0xff10, idle_id};
  EXPECT_EQ(texts_of(Symbolizer(reader).kernel_frames(0, addresses)),
            (FrameTexts{"schedule in [kernel]", "do_idle in [kernel]"}));
}

}  // namespace
}  // namespace weft
