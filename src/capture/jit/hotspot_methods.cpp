#include "capture/jit/hotspot_methods.hpp"

#include <algorithm>

#include "capture/kernel_clock.hpp"

namespace weft::capture {

uint32_t CompressedNumbers::next() {
  constexpr uint32_t first_continued_byte = 192;
  uint32_t sum = 0;
  for (unsigned shift = 0; shift <= 24; shift += 6) {
    const uint32_t byte = next_byte();
    sum += (byte - least_byte_) << shift;
    if (byte < first_continued_byte) break;
  }
  return sum;
}

int32_t CompressedNumbers::next_signed() {
  const uint32_t number = next();
  return static_cast<int32_t>((number >> 1) ^ -(number & 1));
}

std::string JavaMethods::text_of(uint64_t symbol) {
  constexpr uint64_t max_length = 1024;
  return memory_.bytes(symbol + layout_.pool.symbol_body.offset,
                       std::min(layout_.pool.symbol_length.of(memory_, symbol), max_length));
}

JavaMethods::Known* JavaMethods::find(uint64_t method) {
  const auto checked = known_.find(method);
  if (checked != known_.end() && checked->second.checked_round == memory_.round()) return &checked->second;
  const uint64_t const_method = layout_.method.const_method.of(memory_, method);
  const uint64_t pool = layout_.method.constants.of(memory_, const_method);
  const uint64_t holder = layout_.pool.holder.of(memory_, pool);
  const auto constant = [&](uint64_t index) {
    // The lowest bit is a mark.
    return index != 0 ? memory_.get(pool + layout_.pool.bytes + index * 8) & ~uint64_t{1} : 0;
  };
  const uint64_t class_name = layout_.pool.class_name.of(memory_, holder);
  const uint64_t name = constant(layout_.method.name_index.of(memory_, const_method));
  if (class_name == 0 || name == 0) return nullptr;

  constexpr size_t max_known = 100'000;
  if (known_.size() >= max_known) known_.clear();
  Known& known = known_[method];
  const std::array identity = {const_method, class_name, name};
  if (known.identity == identity) return &known;
  std::string symbol = text_of(class_name);
  const std::string method_name = text_of(name);
  if (symbol.empty() || method_name.empty()) return nullptr;
  std::ranges::replace(symbol, '/', '.');
  const uint64_t file =
      constant(layout_.pool.source_file_index ? layout_.pool.source_file_index.of(memory_, pool)
                                              : layout_.pool.class_source_file_index.of(memory_, holder));
  known = {.identity = identity,
           .frame = {symbol + '.' + method_name, "[java]", text_of(file)},
           .is_hidden = symbol.find("$$Lambda") != std::string::npos ||
                        (symbol.starts_with("java.lang.invoke.") &&
                         (symbol.ends_with("$Holder") || symbol.find("LambdaForm$") != std::string::npos)),
           .doubted_until_ns = known.identity[0] != 0 ? kernel_clock_ns() : 0};
  return &known;
}

/// The table follows the bytecodes. It has pairs of changes to the index and the line, most in one byte.
uint32_t JavaMethods::line_of(uint64_t const_method, int64_t index) {
  constexpr uint64_t has_line_table = 1;
  constexpr size_t max_pairs = 65'536;
  if ((layout_.method.flags.of(memory_, const_method) & has_line_table) == 0) return 0;
  CompressedNumbers table(
      memory_, layout_,
      const_method + layout_.method.const_method_bytes + layout_.method.code_size.of(memory_, const_method));
  int64_t start = 0, line = 0, best_start = -1, best_line = 0;
  for (size_t count = 0; count < max_pairs; ++count) {
    const uint8_t pair = table.next_byte();
    if (pair == 0) break;
    start += pair == 0xff ? table.next_signed() : pair >> 3;
    line += pair == 0xff ? table.next_signed() : pair & 7;
    if (start > std::max<int64_t>(index, 0) || start <= best_start) continue;
    best_start = start;
    best_line = line;
  }
  return static_cast<uint32_t>(best_line);
}

bool JavaMethods::add(uint64_t method, int64_t index, bool is_current, std::vector<uint64_t>& frames) {
  Known* const known = find(method);
  if (known == nullptr) return false;
  known->checked_round = memory_.round();
  if (!is_current && memory_.event_time() < known->doubted_until_ns) return false;
  if (known->is_hidden) return true;
  const auto [place, is_new] = known->numbers.try_emplace(index);
  if (is_new) {
    SourceFrame frame = known->frame;
    frame.line = line_of(known->identity[0], index);
    // A native method has no lines.
    if (frame.line == 0) frame.file.clear();
    place->second = numbering_(frame);
  }
  frames.push_back(place->second);
  return true;
}

int64_t JavaMethods::index_of(uint64_t method, uint64_t bytecode) {
  const uint64_t const_method = layout_.method.const_method.of(memory_, method);
  const uint64_t index = bytecode - const_method - layout_.method.const_method_bytes;
  return index < layout_.method.code_size.of(memory_, const_method) ? static_cast<int64_t>(index) : -1;
}

}  // namespace weft::capture
