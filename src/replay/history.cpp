#include "replay/history.hpp"

#include "replay/callers.hpp"
#include "replay/frame_builder.hpp"

namespace weft::replay {
namespace {

/// Encodes a frame again, without its first instructions. The run in which the cut falls loses the words that
/// its sites refer to, so each of its remaining blocks becomes a run of its own, with its accesses spelt out.
class FrameCutter {
 public:
  FrameCutter(LogWriter& log, const TracedCall& call, PathFrame frame)
      : log_(log), call_(call), header_(frame.header), cursor_(log.code(), call, std::move(frame)) {}

  const PathFrame& cut(uint32_t dropped) {
    const bool has_times = call_.has_times;
    Callers callers;
    uint64_t earlier_ns = 0;
    do {
      earlier_ns = cursor_.net_ns();
      cursor_.next();
      callers.follow(cursor_);
    } while (!cursor_.is_block() || cursor_.index() + cursor_.block()->lengths.size() <= dropped);
    header_.time_ns = cursor_.time_ns();
    header_.depth = cursor_.depth();
    builder_.begin(header_, callers.sites(), has_times ? std::optional(earlier_ns) : std::nullopt);

    bool is_in_cut_run = true;
    do {
      if (!cursor_.is_block()) {
        copy_marker(is_in_cut_run);
        continue;
      }
      if (const RunId run = cursor_.begun_run(); run != empty_run && cursor_.index() >= dropped) {
        const size_t count = call_.has_memory ? log_.code().words_of(run) : 0;
        builder_.words().append(run);
        builder_.add_values(run, count != 0 ? cursor_.run_words() + 1 : nullptr, count);
        is_in_cut_run = false;
      }
      if (is_in_cut_run) spell_out_block(dropped - std::min<uint64_t>(cursor_.index(), dropped));
      if (has_times && is_timed(cursor_.block()->ending)) builder_.add_reading(cursor_.net_ns());
    } while (cursor_.next());

    // The tables must not grow while the cursor walks, so these runs get their numbers only now.
    for (const auto& [position, block] : loose_blocks_)
      builder_.words()[position] = log_.extend(empty_run, block);
    return builder_.end(header_.instructions - dropped);
  }

 private:
  void copy_marker(bool is_in_cut_run) {
    if (cursor_.marker() == Marker::time && call_.has_times) {
      builder_.add_time(cursor_.time_ns(), cursor_.net_ns());
    } else if (cursor_.marker() != Marker::accesses || !is_in_cut_run) {
      builder_.add_marker(cursor_.marker(), cursor_.operands());
    }
  }

  void spell_out_block(size_t dropped) {
    const Block& block = *cursor_.block();
    loose_blocks_.emplace_back(builder_.words().size(), block.suffix(dropped));
    builder_.words().append(empty_run);
    const std::span<const MemoryAccess> all = cursor_.accesses();
    builder_.add_accesses({std::ranges::lower_bound(all, dropped, {}, &MemoryAccess::instruction), all.end()},
                          block.lengths.size());
  }

  LogWriter& log_;
  const TracedCall& call_;
  FrameHeader header_;
  Cursor cursor_;
  FrameBuilder builder_;
  std::vector<std::pair<size_t, Block>> loose_blocks_;  ///< With their positions in the new frame.
};

}  // namespace

void History::add(const PathFrame& frame) {
  frames_.push_back(frame);
  instructions_ += frame.header.instructions;
  drop_frames_beyond(kept_instructions_);
}

void History::drop_frames_beyond(uint64_t count) {
  while (!frames_.empty() && instructions_ - frames_.front().header.instructions >= count) {
    instructions_ -= frames_.front().header.instructions;
    frames_.pop_front();
  }
}

uint64_t History::write(LogWriter& log, const TracedCall& call, uint64_t count) {
  drop_frames_beyond(count);
  if (instructions_ > count) {
    // Cutting adds to the tables, which frames() then writes.
    FrameCutter cutter(log, call, std::move(frames_.front()));
    const PathFrame& rest = cutter.cut(static_cast<uint32_t>(instructions_ - count));
    log.frames().write(rest);
    frames_.pop_front();
  }
  for (const PathFrame& frame : frames_) log.frames().write(frame);
  return std::min(instructions_, count);
}

}  // namespace weft::replay
