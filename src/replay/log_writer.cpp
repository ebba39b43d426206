#include "replay/log_writer.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace weft::replay {
namespace {

constexpr size_t code_frame_bytes = size_t{1} << 20;

RunEffect::StackChange stack_change_of(const Block& block) {
  if (block.ending == Ending::return_) {
    return block.has_switched_stack ? RunEffect::switches_by_return : RunEffect::returns;
  }
  return block.has_switched_stack ? RunEffect::switches_by_jump : RunEffect::nothing;
}

}  // namespace

uint32_t LogWriter::intern(std::string_view entry, size_t next_number) {
  const auto [number, is_new] = numbers_.find_or_add(entry, static_cast<uint32_t>(next_number));
  if (is_new) {
    if (!code_.decode(entry)) throw std::logic_error("an entry of the instruction log is invalid");
    unwritten_code_ += entry;
    if (unwritten_code_.size() >= code_frame_bytes) write_code();
  }
  return number;
}

FunctionId LogWriter::add(Function function, const FunctionId* whole) {
  const auto next_number = static_cast<FunctionId>(code_.functions.size());
  // The entry of an unsplit function contains its own id, which is not known yet. So duplicates are found by
  // a key without the id.
  function.whole = whole != nullptr ? *whole : next_function;
  const auto [number, is_new] = numbers_.find_or_add("?" + encode(function), next_number);
  if (!is_new) return number;
  if (whole == nullptr) function.whole = next_number;
  return intern(encode(function), next_number);
}

RunId LogWriter::extend(RunId parent, const Block& block, std::span<const AccessSite> sites) {
  if (block.lengths.empty()) return parent;
  const RunId run = intern(encode_run(parent, add(block), sites), code_.run_count());
  if (run == effects_.size()) {
    add_effect(parent, block);
    add_words(parent, block, sites);
  }
  return run;
}

void LogWriter::add_words(RunId parent, const Block& block, std::span<const AccessSite> sites) {
  RunWords run = run_words_[parent];
  if (!sites.empty()) run.words = sites.back().words;
  if (is_timed(block.ending)) {
    const uint32_t first = std::exchange(run.first_reading, static_cast<uint32_t>(readings_.size()));
    for (uint32_t index = 0; index < run.readings; ++index)
      readings_.push_back(uint16_t{readings_[first + index]});
    const auto clock = std::ranges::find(sites, AccessSite::Kind::clock, &AccessSite::kind);
    readings_.push_back(clock != sites.end() ? clock->value : uint16_t{0});
    ++run.readings;
  }
  run_words_.push_back(run);
}

void LogWriter::add_effect(RunId parent, const Block& block) {
  RunEffect effect = effects_[parent];
  if (parent == empty_run) effect.address = block.address;
  effect.instructions += static_cast<uint16_t>(block.lengths.size());
  if (effect.stack_change == RunEffect::returns) --effect.call_count;
  effect.stack_change = stack_change_of(block);
  if (block.ending == Ending::call) {
    // Keep a spare site at the end.
    calls_.pop_back();
    const auto first_call = static_cast<uint32_t>(calls_.size());
    for (uint32_t index = 0; index < effect.call_count; ++index) {
      calls_.push_back(CallSite{calls_[effect.first_call + index]});
    }
    calls_.push_back({block.end(), code_.function_of(block).whole});
    calls_.emplace_back();
    effect.first_call = first_call;
    ++effect.call_count;
  }
  effects_.push_back(effect);
}

RunId LogWriter::truncate(RunId run, uint32_t instructions) {
  if (instructions >= effects_[run].instructions) return run;
  RunId part = empty_run;
  for (size_t position = 0; instructions != 0; ++position) {
    // Copy what is needed, since extend() moves the tables.
    const BlockId* const id = &code_.blocks_of(run)[position];
    Block block = code_.blocks[*id];
    std::vector<AccessSite> sites(code_.sites_of(id).begin(), code_.sites_of(id).end());
    if (block.lengths.size() > instructions) block = block.prefix(instructions);
    std::erase_if(sites, [&](const AccessSite& site) { return site.instruction >= instructions; });
    instructions -= static_cast<uint32_t>(block.lengths.size());
    part = extend(part, block, sites);
  }
  return part;
}

FrameWriter& LogWriter::frames() {
  write_code();
  return frames_;
}

void LogWriter::write_code() {
  if (unwritten_code_.empty()) return;
  frames_.write({.kind = FrameKind::code}, unwritten_code_);
  unwritten_code_.clear();
}

}  // namespace weft::replay
