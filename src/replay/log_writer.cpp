#include "replay/log_writer.hpp"

#include <zstd.h>

#include <cstring>
#include <stdexcept>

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

LogWriter::LogWriter(std::function<void(std::string_view)> append)
    : append_(std::move(append)), compressor_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
  if (!compressor_) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_checksumFlag, 1);
}

uint32_t LogWriter::intern(std::string entry, size_t next_number) {
  const auto [place, is_new] = numbers_.try_emplace(std::move(entry), static_cast<uint32_t>(next_number));
  if (is_new) {
    if (!code_.decode(place->first)) throw std::logic_error("an entry of the instruction log is invalid");
    unwritten_code_ += place->first;
    if (unwritten_code_.size() >= code_frame_bytes) write_code();
  }
  return place->second;
}

FunctionId LogWriter::add(Function function, const FunctionId* whole) {
  const auto next_number = static_cast<FunctionId>(code_.functions.size());
  // The entry of an unsplit function contains its own id, which is not known yet. So duplicates are found by
  // a key without the id.
  function.whole = whole != nullptr ? *whole : next_function;
  const auto [place, is_new] = numbers_.try_emplace("?" + encode(function), next_number);
  if (!is_new) return place->second;
  if (whole == nullptr) function.whole = next_number;
  return intern(encode(function), next_number);
}

RunId LogWriter::extend(RunId parent, const Block& block) {
  if (block.lengths.empty()) return parent;
  const RunId run = intern(encode_run(parent, add(block)), code_.run_count());
  if (run == effects_.size()) add_effect(parent, block);
  return run;
}

void LogWriter::add_effect(RunId parent, const Block& block) {
  RunEffect effect = effects_[parent];
  if (parent == empty_run) effect.address = block.address;
  effect.instructions += static_cast<uint16_t>(block.lengths.size());
  if (effect.stack_change == RunEffect::returns) --effect.call_count;
  effect.stack_change = stack_change_of(block);
  if (block.ending == Ending::call) {
    const auto first_call = static_cast<uint32_t>(calls_.size());
    for (uint32_t index = 0; index < effect.call_count; ++index) {
      calls_.push_back(CallSite{calls_[effect.first_call + index]});
    }
    calls_.push_back({block.end(), code_.function_of(block).whole});
    effect.first_call = first_call;
    ++effect.call_count;
  }
  effects_.push_back(effect);
}

RunId LogWriter::truncate(RunId run, uint32_t instructions) {
  if (instructions >= effects_[run].instructions) return run;
  const std::vector<BlockId> blocks(code_.blocks_of(run).begin(), code_.blocks_of(run).end());
  RunId part = empty_run;
  for (auto next = blocks.begin(); instructions != 0; ++next) {
    Block block = code_.blocks[*next];
    if (block.lengths.size() > instructions) block = block.prefix(instructions);
    instructions -= static_cast<uint32_t>(block.lengths.size());
    part = extend(part, block);
  }
  return part;
}

void LogWriter::write_frame(FrameHeader header, std::string_view bytes) {
  write_code();
  compress_and_append(header, bytes);
}

void LogWriter::write_code() {
  if (unwritten_code_.empty()) return;
  compress_and_append({.kind = FrameKind::code}, unwritten_code_);
  unwritten_code_.clear();
}

void LogWriter::compress_and_append(FrameHeader header, std::string_view bytes) {
  const size_t room = ZSTD_compressBound(bytes.size());
  if (frame_.size() < sizeof header + room) frame_.resize(sizeof header + room);
  const size_t size = bytes.empty() ? 0
                                    : ZSTD_compress2(compressor_.get(), &frame_[sizeof header], room,
                                                     bytes.data(), bytes.size());
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();
  header.stored_bytes = static_cast<uint32_t>(size);
  header.checksum = header.compute_checksum();
  std::memcpy(frame_.data(), &header, sizeof header);
  append_({frame_.data(), sizeof header + size});
}

}  // namespace weft::replay
