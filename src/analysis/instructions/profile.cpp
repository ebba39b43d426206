#include "analysis/instructions/profile.hpp"

#include <fmt/core.h>

#include "analysis/instructions/call_counter.hpp"
#include "reader/batch_hook.hpp"
#include "replay/cursor.hpp"
#include "symbols/binary.hpp"

namespace weft::analysis {
namespace {

using replay::Block;
using replay::Ending;

constexpr uint64_t executions_between_hooks = 4096;

/// Counts whole runs, and divides the counts among their blocks at the end.
class Profiler {
 public:
  Profiler(replay::Log& log, CallObserver* observer)
      : log_(log),
        code_(log.code()),
        observer_(observer),
        counter_(code_, profile_, observer),
        runs_(code_.run_count()) {}

  void add(const TracedCall& call) {
    ++profile_.traced_calls;
    replay::Cursor cursor(log_, call);
    const auto pass_time = [&](int64_t time_ns) {
      if (observer_ != nullptr) observer_->pass_time(profile_, call, time_ns);
    };
    pass_time(call.begin_ns);
    while (cursor.next_marker([this](replay::RunId run, uint32_t depth) { return add_run(run, depth); })) {
      if (cursor.marker() == replay::Marker::time) pass_time(cursor.time_ns());
      add_marker(cursor);
    }
    counter_.leave_all();
    pass_time(call.end_ns);
    break_path();
  }

  InstructionProfile finish() {
    add_up_totals(profile_);
    profile_.blocks.resize(code_.blocks.size());
    for (replay::RunId id = 0; id < runs_.size(); ++id) {
      if (runs_[id].executed != 0) count_blocks(runs_[id], code_.blocks_of(id));
    }
    return std::move(profile_);
  }

 private:
  /// Blocks of a run that stay in one function, at one depth.
  struct Segment {
    CallCounter::Place place;
    uint32_t function = 0;  ///< The function that it was last counted in.
    replay::BlockId last_block = 0;
    uint16_t instructions = 0;
    uint8_t blocks = 0;
    Ending ending = Ending::none;
  };
  struct Run {
    uint64_t executed = 0;
    uint64_t jumps = 0;  ///< How often execution did not go on at `end`.
    uint64_t end = 0;
    uint32_t first_segment = 0;
    uint32_t segments = 0;  ///< 0 until the run first executes.
  };

  void divide(Run& run, std::span<const replay::BlockId> blocks) {
    run.first_segment = static_cast<uint32_t>(segments_.size());
    for (const replay::BlockId id : blocks) {
      const Block& block = code_.blocks[id];
      if (run.segments == 0 || segments_.back().ending == Ending::call ||
          segments_.back().ending == Ending::return_ ||
          segments_.back().place.whole != code_.function_of(block).whole) {
        segments_.push_back({counter_.place_at(block.address, block.function)});
        ++run.segments;
      }
      segments_.back().instructions += static_cast<uint16_t>(block.lengths.size());
      ++segments_.back().blocks;
      segments_.back().last_block = id;
      segments_.back().ending = block.ending;
      run.end = block.end();
    }
  }

  uint32_t add_run(replay::RunId id, uint32_t depth) {
    Run& run = runs_[id];
    if (run.segments == 0) [[unlikely]]
      divide(run, code_.blocks_of(id));
    const std::span<Segment> segments(segments_.data() + run.first_segment, run.segments);
    previous_->jumps += previous_->end != segments[0].place.address ? 1 : 0;
    previous_ = &run;
    // A replay can take minutes, and has to be as easy to interrupt as reading events is.
    if (run.executed++ % executions_between_hooks == 0) [[unlikely]]
      reader::BatchHook::call();
    for (Segment& segment : segments) {
      counter_.move_to(segment.place, depth, ending_ == Ending::call);
      segment.function = counter_.function();
      counter_.latest_block = segment.last_block;
      profile_.weight = profile_.instructions += segment.instructions;
      ending_ = segment.ending;
      // With --until, the trace goes on in the caller.
      if (depth == 0 && ending_ == Ending::return_) counter_.leave_all();
      depth = replay::Cursor::depth_after(ending_, depth);
    }
    return depth;
  }

  void add_marker(const replay::Cursor& cursor) {
    if (const Block* const block = cursor.block())
      previous_->jumps += previous_->end != block->address ? 1 : 0;
    if (counter_.follow_marker(cursor, ending_ == Ending::call)) break_path();
  }

  void break_path() {
    previous_ = &runs_[replay::empty_run];
    ending_ = Ending::none;
  }

  void count_blocks(const Run& run, std::span<const replay::BlockId> blocks) {
    size_t index = 0;
    for (const Segment& segment : std::span(segments_).subspan(run.first_segment, run.segments)) {
      for (const size_t end = index + segment.blocks; index < end; ++index) {
        InstructionProfile::BlockCounts& counts = profile_.blocks[blocks[index]];
        counts.executed += run.executed;
        counts.function = segment.function;
        if (index + 1 == blocks.size()) {
          counts.taken += run.jumps;
        } else if (code_.blocks[blocks[index + 1]].address != code_.blocks[blocks[index]].end()) {
          counts.taken += run.executed;
        }
      }
    }
  }

  replay::Log& log_;
  const replay::Code& code_;
  CallObserver* observer_;
  InstructionProfile profile_;
  CallCounter counter_;
  std::vector<Run> runs_;
  std::vector<Segment> segments_;
  Run* previous_ = runs_.data();
  Ending ending_ = Ending::none;
};

}  // namespace

InstructionProfile profile_instructions(replay::Log& log, std::span<const TracedCall> calls) {
  Profiler profiler(log, nullptr);
  for (const TracedCall& call : calls) profiler.add(call);
  return profiler.finish();
}

InstructionProfile profile_instructions(replay::Log& log, std::span<const TracedCall* const> calls,
                                        CallObserver* observer) {
  Profiler profiler(log, observer);
  for (const TracedCall* call : calls) profiler.add(*call);
  return profiler.finish();
}

std::string describe_place(std::string_view symbol, std::string_view module, uint64_t offset) {
  if (symbol.empty()) symbol = module.empty() ? "[generated]" : symbols::base_name(module);
  return fmt::format("{}+{:#x}", symbol, offset);
}

}  // namespace weft::analysis
