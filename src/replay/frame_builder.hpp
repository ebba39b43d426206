#pragma once

#include <utility>

#include <weft/instructions.hpp>

#include "replay/values.hpp"

namespace weft::replay {

/// Encodes one path frame after another, with their side frames.
class FrameBuilder {
 public:
  /// `net_ns` is given if the call has times.
  void begin(const FrameHeader& header, std::span<const CallSite> callers, std::optional<uint64_t> net_ns);
  /// The frame stays valid until the next begin().
  PathFrame& end(uint32_t instructions) {
    frame_.header.instructions = instructions;
    return frame_;
  }

  FrameHeader& header() { return frame_.header; }
  Buffer<uint32_t>& words() { return frame_.words; }
  size_t words_left() const { return frame_words - std::min(frame_.words.size() - first_word_, frame_words); }
  bool is_empty() const { return frame_.words.size() == first_word_; }
  bool is_full() const { return words_left() == 0 || frame_.changes.size() >= frame_change_bytes; }

  /// Adds the words of the next run that logs any. `words` points to its word 1.
  void add_values(RunId run, const void* words, size_t count) {
    if (count != 0) packer_.add(run, words, count, frame_);
  }
  /// See ValuePacker::add_records().
  size_t add_values(std::span<const uint32_t>& records, const Code& code, std::span<RunId> runs) {
    return packer_.add_records(records, code.word_counts(), runs, frame_);
  }
  /// Adds the time of the next block that ends in a call or a return.
  void add_reading(uint64_t net_ns) { append_leb128(frame_.times, net_ns - std::exchange(net_ns_, net_ns)); }
  void add_marker(Marker kind, std::span<const uint32_t> operands);
  void add_time(uint64_t time_ns, std::optional<uint64_t> net_ns);
  /// See CallWriter::add_accesses().
  void add_accesses(std::span<const MemoryAccess> accesses, size_t instructions);

 private:
  /// A seek replays at most one frame.
  static constexpr size_t frame_words = size_t{1} << 17;
  /// Each byte of changes stands for up to 32 of deltas, and 2 of their sizes.
  static constexpr size_t frame_change_bytes = max_frame_bytes / 34 - ValuePacker::batch_halves;

  PathFrame frame_;
  size_t first_word_ = 0;  ///< After the callers.
  uint64_t net_ns_ = 0;    ///< The latest that the frame gives.
  ValuePacker packer_;
};

}  // namespace weft::replay
