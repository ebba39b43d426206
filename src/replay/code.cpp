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

bool fits(const AccessSite& site, const Block& block, uint16_t earlier_words) {
  const unsigned last_value = site.value + (site.size - 1U) / 8;
  return site.words >= earlier_words && site.words <= max_run_words && site.size - 1U < 64 &&
         std::max<unsigned>({site.base, site.index, site.other, last_value}) <= site.words &&
         site.instruction < block.lengths.size() && site.kind <= AccessSite::Kind::clock &&
         site.form <= AccessSite::Form::filled && site.shift <= 3 &&
         (site.form < AccessSite::Form::if_equal || site.size <= 8) &&
         (site.form != AccessSite::Form::masked || site.element_bytes != 0);
}

}  // namespace

void Block::restart(uint64_t new_address, FunctionId new_function) {
  *this = {.address = new_address,
           .function = new_function,
           .lengths = std::move(lengths),
           .bytes = std::move(bytes)};
  lengths.clear();
  bytes.clear();
}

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

Block Block::suffix(size_t count) const {
  const int dropped_bytes = std::accumulate(lengths.begin(), lengths.begin() + count, 0);
  Block part = *this;
  part.address += dropped_bytes;
  part.lengths.erase(part.lengths.begin(), part.lengths.begin() + count);
  part.bytes.erase(part.bytes.begin(), part.bytes.begin() + dropped_bytes);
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
  constexpr size_t fixed_bytes = 24;
  Encoder encoder;
  encoder.bytes.reserve(fixed_bytes + block.lengths.size() + block.bytes.size());
  encoder.number(Table::block).number(block.address).number(block.function).number(block.ending);
  encoder.number<uint8_t>((block.is_32_bit ? flag_32_bit : 0) |
                          (block.has_switched_stack ? flag_switched_stack : 0));
  return std::move(encoder.text(as_text(block.lengths)).text(as_text(block.bytes)).bytes);
}

std::string encode_run(RunId parent, BlockId block, std::span<const AccessSite> sites) {
  Encoder encoder;
  encoder.number(sites.empty() ? Table::run : Table::run_with_sites).number(parent).number(block);
  if (!sites.empty()) encoder.text({reinterpret_cast<const char*>(sites.data()), sites.size_bytes()});
  return std::move(encoder.bytes);
}

bool Code::decode(std::string_view bytes) {
  for (Decoder decoder(bytes); !decoder.is_at_end();) {
    bool is_valid = false;
    switch (const auto table = decoder.number<Table>()) {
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
      case Table::run_with_sites:
        is_valid = decode_run(decoder, table == Table::run_with_sites);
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

bool Code::decode_run(Decoder& decoder, bool has_sites) {
  const auto parent = decoder.number<RunId>();
  const auto block = decoder.number<BlockId>();
  if (parent >= run_count() || block >= blocks.size() || blocks[block].lengths.empty() ||
      blocks_of(parent).size() >= max_run_blocks) {
    return false;
  }
  uint16_t words = run_words_[parent];
  for (Decoder sites(has_sites ? decoder.text() : ""); !sites.is_at_end();) {
    const auto site = sites.number<AccessSite>();
    if (sites.has_failed() || !fits(site, blocks[block], words)) return false;
    words = sites_.emplace_back(site).words;
  }
  site_ends_.push_back(sites_.size());
  run_words_.push_back(words);
  for (size_t index = run_ends_[parent]; index != run_ends_[parent + 1]; ++index) {
    run_blocks_.push_back(BlockId{run_blocks_[index]});
    run_prefixes_.push_back(RunId{run_prefixes_[index]});
  }
  run_blocks_.push_back(block);
  run_prefixes_.push_back(static_cast<RunId>(run_count()));
  run_ends_.push_back(run_blocks_.size());
  return true;
}

}  // namespace weft::replay
