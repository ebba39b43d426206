#include "replay/code.hpp"

#include <algorithm>
#include <numeric>

#include "replay/layout.hpp"

namespace weft::replay {
namespace {

constexpr uint8_t flag_32_bit = 1;
constexpr uint8_t flag_switched_stack = 2;

std::string_view as_text(const std::vector<uint8_t>& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::vector<uint8_t> as_bytes(std::string_view text) { return {text.begin(), text.end()}; }

}  // namespace

void Block::append(std::span<const uint8_t> instruction) {
  lengths.push_back(static_cast<uint8_t>(instruction.size()));
  bytes.insert(bytes.end(), instruction.begin(), instruction.end());
}

Block Block::prefix(size_t count) const {
  Block part = {.address = address, .function = function, .is_32_bit = is_32_bit};
  part.lengths.assign(lengths.begin(), lengths.begin() + count);
  part.bytes.assign(bytes.begin(),
                    bytes.begin() + std::accumulate(part.lengths.begin(), part.lengths.end(), 0));
  return part;
}

std::string_view Decoder::take(size_t size) {
  if (size > rest_.size()) {
    has_failed_ = true;
    return rest_ = {};
  }
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

std::string encode(const Module& module) {
  return std::move(
      Encoder().number(Table::module).text(module.path).text(module.build_id).number(module.bias).bytes);
}

std::string encode(const Function& function) {
  Encoder encoder;
  encoder.number(Table::function).number(function.module).number(function.whole).number(function.address);
  return std::move(encoder.text(function.name).bytes);
}

std::string encode(const Block& block) {
  Encoder encoder;
  encoder.number(Table::block).number(block.address).number(block.function).number(block.ending);
  encoder.number<uint8_t>((block.is_32_bit ? flag_32_bit : 0) |
                          (block.has_switched_stack ? flag_switched_stack : 0));
  return std::move(encoder.text(as_text(block.lengths)).text(as_text(block.bytes)).bytes);
}

std::string encode_run(RunId parent, BlockId block) {
  return std::move(Encoder().number(Table::run).number(parent).number(block).bytes);
}

bool Code::decode(std::string_view bytes) {
  for (Decoder decoder(bytes); !decoder.is_at_end();) {
    bool is_valid = false;
    switch (decoder.number<Table>()) {
      case Table::module:
        modules.push_back(
            {std::string(decoder.text()), std::string(decoder.text()), decoder.number<uint64_t>()});
        is_valid = true;
        break;
      case Table::function:
        is_valid = decode_function(decoder);
        break;
      case Table::block:
        is_valid = decode_block(decoder);
        break;
      case Table::run:
        is_valid = decode_run(decoder);
        break;
    }
    if (!is_valid || decoder.has_failed()) return false;
  }
  return true;
}

bool Code::decode_function(Decoder& decoder) {
  Function function = {decoder.number<uint32_t>(), decoder.number<FunctionId>(), decoder.number<uint64_t>(),
                       std::string(decoder.text())};
  if (function.module >= modules.size() || function.whole > functions.size()) return false;
  functions.push_back(std::move(function));
  return true;
}

bool Code::decode_block(Decoder& decoder) {
  Block block = {decoder.number<uint64_t>(), decoder.number<FunctionId>(), decoder.number<Ending>()};
  const auto flags = decoder.number<uint8_t>();
  block.is_32_bit = (flags & flag_32_bit) != 0;
  block.has_switched_stack = (flags & flag_switched_stack) != 0;
  block.lengths = as_bytes(decoder.text());
  block.bytes = as_bytes(decoder.text());
  if (block.function >= functions.size() || block.ending > Ending::return_ ||
      block.lengths.size() > max_block_instructions || std::ranges::count(block.lengths, 0) != 0 ||
      std::accumulate(block.lengths.begin(), block.lengths.end(), size_t{0}) != block.bytes.size()) {
    return false;
  }
  blocks.push_back(std::move(block));
  return true;
}

bool Code::decode_run(Decoder& decoder) {
  const auto parent = decoder.number<RunId>();
  const auto block = decoder.number<BlockId>();
  if (parent >= run_count() || block >= blocks.size() || blocks[block].lengths.empty() ||
      blocks_of(parent).size() >= max_run_blocks) {
    return false;
  }
  for (size_t index = run_ends_[parent]; index != run_ends_[parent + 1]; ++index) {
    run_blocks_.push_back(BlockId{run_blocks_[index]});
  }
  run_blocks_.push_back(block);
  run_ends_.push_back(run_blocks_.size());
  return true;
}

}  // namespace weft::replay
