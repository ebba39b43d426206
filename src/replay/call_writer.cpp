#include "replay/call_writer.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "replay/x86/registers.hpp"

namespace weft::replay {
namespace {

/// How many runs are copied out of the program's memory at a time, and so stay in the cache.
constexpr size_t batch_runs = 2048;

/// Copies words until one is not a run, and returns how many it copied. `to` may get a few more.
size_t copy_valid_runs(std::span<const uint32_t> words, RunId* to, size_t run_count) {
  // A fixed count lets the compiler use vectors.
  constexpr size_t stride = 16;
  const auto is_invalid = [&](RunId run) { return run - 1 >= static_cast<RunId>(run_count - 1); };
  size_t count = 0;
  for (; count + stride <= words.size(); count += stride) {
    std::memcpy(to + count, &words[count], stride * sizeof *to);
    unsigned invalid = 0;
    for (size_t index = 0; index < stride; ++index) invalid |= is_invalid(to[count + index]) ? 1U : 0U;
    if (invalid != 0) break;
  }
  for (; count != words.size(); ++count) {
    to[count] = *static_cast<const volatile RunId*>(&words[count]);
    if (is_invalid(to[count])) break;
  }
  return count;
}

}  // namespace

CallWriter::CallWriter(LogWriter& log, const TracedCall& call, uint64_t instruction_limit,
                       std::optional<uint64_t> kept_instructions)
    : log_(log), call_(call), limit_(instruction_limit), time_ns_(call.begin_ns) {
  if (kept_instructions) history_.emplace(*kept_instructions);
  const int flags = (call.is_whole_thread ? whole_thread_flag : 0) | (call.has_memory ? memory_flag : 0) |
                    (call.has_times ? times_flag : 0);
  log_.frames().write({.kind = FrameKind::begin, .call = call.number, .time_ns = time_ns_},
                      Encoder()
                          .number(call.pid)
                          .number(call.tid)
                          .text(call.function)
                          .number(static_cast<uint8_t>(flags))
                          .bytes);
  begin_frame();
}

void CallWriter::begin_frame() {
  const FrameHeader header = {.kind = FrameKind::path,
                              .call = call_.number,
                              .time_ns = time_ns_,
                              .depth = stack_.depth(),
                              .detail = frame_.header().detail};
  frame_.begin(header, stack_.callers(), call_.has_times ? std::optional(net_ns_) : std::nullopt);
  instructions_before_frame_ = instructions_;
}

size_t CallWriter::add_some_runs(std::span<const uint32_t> records) {
  if (is_full()) {
    has_dropped_ = has_dropped_ || !records.empty();
    return records.size();
  }
  if (frame_.is_full()) end_frame();
  std::span<const uint32_t> rest = records;
  RunId batch[batch_runs];
  add_to_path({batch, take_batch(rest, {batch, std::min(batch_runs, frame_.words_left())})});
  return records.size() - rest.size();
}

/// Takes valid runs from `records`, up to the limit, and adds their values and times. Returns how many it put
/// in `batch`.
size_t CallWriter::take_batch(std::span<const uint32_t>& records, std::span<RunId> batch) {
  const size_t run_count = log_.effects().size();
  const bool is_near_limit = limit_ - instructions_ < batch_runs * max_run_blocks * max_block_instructions;
  size_t count = 0;
  if (!call_.has_memory && !call_.has_times && !is_near_limit) {
    count = copy_valid_runs(records.first(std::min(records.size(), batch.size())), batch.data(), run_count);
    records = records.subspan(count);
    return count;
  }
  if (!call_.has_times && !is_near_limit) count = frame_.add_values(records, log_.code(), batch);
  if (count != 0) return count;
  const uint32_t* next = records.data();
  const uint32_t* const end = next + records.size();
  for (uint64_t left = limit_ - instructions_;
       next != end && count != batch.size() && left != 0 && !frame_.is_full();) {
    __builtin_prefetch(next + 256);
    RunId run = *static_cast<const volatile RunId*>(next);
    if (run - 1 >= run_count - 1 || 2 * log_.words_of(run).words >= end - next) break;
    const uint32_t* const words = next + 1;
    next = words + 2 * log_.words_of(run).words;
    if (is_near_limit) [[unlikely]] {
      has_dropped_ = log_.effects()[run].instructions > left;
      if (has_dropped_) run = log_.truncate(run, static_cast<uint32_t>(left));
      left -= log_.effects()[run].instructions;
    }
    batch[count++] = run;
    if (call_.has_memory) frame_.add_values(run, words, log_.words_of(run).words);
    if (call_.has_times) add_readings(log_.words_of(run), words);
  }
  records = {next, end};
  return count;
}

void CallWriter::add_to_path(std::span<const RunId> runs) {
  while (!runs.empty()) {
    const size_t count = runs.size() > 1 ? stack_.follow_ordinary(runs, log_, instructions_) : 0;
    frame_.words().append(runs.first(count));
    if (count == runs.size()) return;
    const RunId run = runs[count];
    const Block& block = log_.code().blocks[log_.code().blocks_of(run).front()];
    add_correction(stack_.arrive(block.address, log_.code().function_of(block).whole));
    stack_.follow(log_.effects()[run], log_.calls());
    instructions_ += log_.effects()[run].instructions;
    frame_.words().append(run);
    runs = runs.subspan(count + 1);
  }
}

void CallWriter::add_readings(const RunWords& run, const uint32_t* words) {
  for (const uint16_t word : log_.readings_of(run)) {
    if (word != 0) reach(wide_operand(words + 2 * (word - 1)));
    frame_.add_reading(net_ns_);
  }
}

void CallWriter::begin_stretch(const Stretch& stretch) {
  stretch_ = stretch;
  stretch_begin_ns_ = net_ns_;
}

void CallWriter::add_accesses(std::span<const MemoryAccess> accesses, size_t instructions) {
  if (!has_dropped_)
    frame_.add_accesses(accesses, instructions_ != instructions_before_frame_ ? instructions : 0);
}

void CallWriter::add_fault(const Fault& fault, const Block& place) {
  if (has_dropped_) return;
  if (fault.is_fatal) call_.signal = fault.signal;
  add_correction(stack_.arrive(place.address, log_.code().function_of(place).whole));
  std::vector<uint32_t> operands = {static_cast<uint32_t>(fault.signal), static_cast<uint32_t>(fault.code),
                                    fault.is_fatal ? 1U : 0U, log_.add(place)};
  append_wide(operands, fault.address);
  for (const uint64_t value : fault.registers) append_wide(operands, value);
  frame_.add_marker(Marker::fault, operands);
}

void CallWriter::add_unmapped(uint64_t begin, uint64_t end, uint64_t moved_to) {
  if (has_dropped_) return;
  std::vector<uint32_t> operands;
  for (const uint64_t address : {begin, end, moved_to}) append_wide(operands, address);
  frame_.add_marker(Marker::unmapped, operands);
}

void CallWriter::add_correction(const CallStack::Correction& correction) {
  if (!correction.empty() && !is_full()) frame_.add_marker(Marker::stack, correction);
}

void CallWriter::add_time(uint64_t time_ns) {
  if (is_full()) return;
  time_ns_ = time_ns;
  frame_.add_time(time_ns, call_.has_times ? std::optional(net_ns_) : std::nullopt);
}

void CallWriter::add_place(Marker kind, uint32_t operand, const Block& place) {
  if (is_full()) return;
  add_correction(stack_.arrive(place.address, log_.code().function_of(place).whole));
  frame_.add_marker(kind, std::array{operand, log_.add(place)});
}

void CallWriter::enter_handler(int signal, const Block& place) {
  add_place(Marker::signal, signal, place);
  stack_.enter_handler(place.address, log_.code().function_of(place).whole);
}

void CallWriter::add_gap(GapReason reason, const Block& place) {
  add_place(Marker::gap, static_cast<uint32_t>(reason), place);
  if (reason == GapReason::parked) {
    stack_.skip_to_caller();
  } else if (reason != GapReason::rseq) {
    stack_.skip();
  }
}

void CallWriter::add_registers(Marker kind, std::span<const uint64_t> before,
                               std::span<const uint64_t> after) {
  std::vector<uint32_t> operands;
  for (uint32_t slot = 0; slot < after.size(); ++slot) {
    if (slot < before.size() && !x86::register_differs(slot, before, after)) continue;
    operands.push_back(slot);
    append_wide(operands, after[slot]);
  }
  if (!operands.empty()) frame_.add_marker(kind, operands);
}

void CallWriter::flush() {
  end_frame();
  if (!history_) log_.frames().finish_writing();
}

void CallWriter::end_frame() {
  if (frame_.is_empty()) return;
  const bool is_full = frame_.is_full();
  PathFrame& frame = frame_.end(static_cast<uint32_t>(instructions_ - instructions_before_frame_));
  if (history_) {
    history_->add(frame);
  } else if (is_full) {
    log_.frames().start_writing(frame);
  } else {
    log_.frames().write(frame);
  }
  begin_frame();
}

void CallWriter::finish(TracedCall::End end, uint64_t time_ns) {
  flush();
  frame_ = {};
  call_.end = end;
  if (end != TracedCall::End::crashed) call_.signal = 0;
  call_.end_ns = static_cast<int64_t>(time_ns);
  if (!history_) write_end();
}

void CallWriter::write(uint64_t count) {
  if (!history_) return;
  call_.dropped_instructions = instructions_ - history_->write(log_, call_, count);
  history_.reset();
  write_end();
}

void CallWriter::write_end() {
  Encoder details;
  if (call_.signal != 0 || call_.dropped_instructions != 0 || call_.has_times)
    details.number<int32_t>(call_.signal)
        .number(call_.dropped_instructions)
        .number(call_.has_times ? net_ns_ : 0);
  log_.frames().write({.kind = FrameKind::end,
                       .call = call_.number,
                       .time_ns = static_cast<uint64_t>(call_.end_ns),
                       .detail = static_cast<uint32_t>(call_.end)},
                      details.bytes);
  log_.frames().finish_writing();
}

}  // namespace weft::replay
