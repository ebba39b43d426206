#include "symbols/line_table.hpp"

#include <dwarf.h>

#include <algorithm>
#include <utility>

#include "unwind/cursor.hpp"

namespace weft::symbols {
namespace {

using unwind::Cursor;
using Row = LineTable::Row;

/// The state machine of DWARF's section 6.2.
class LineProgram {
 public:
  explicit LineProgram(std::string_view bytes) {
    Cursor all({reinterpret_cast<const uint8_t*>(bytes.data()), 0, bytes.size()}, 0);
    const auto length = all.read<uint32_t>();
    const bool is_wide = length == UINT32_MAX;
    program_ = all.take(is_wide ? all.read<uint64_t>() : length);
    const auto version = program_.read<uint16_t>();
    if (version >= 5) program_.take(2);
    Cursor header = program_.take(is_wide ? program_.read<uint64_t>() : program_.read<uint32_t>());
    instruction_bytes_ = header.read<uint8_t>();
    header.take(version >= 4 ? 2 : 1);
    line_base_ = header.read<int8_t>();
    line_range_ = header.read<uint8_t>();
    operand_counts_.resize(header.read<uint8_t>());
    for (size_t opcode = 1; opcode < operand_counts_.size(); ++opcode)
      operand_counts_[opcode] = header.read<uint8_t>();
    if (!header.is_valid() || line_range_ == 0 || operand_counts_.empty()) program_.fail();
  }

  /// The rows of the next sequence, the last of which marks its end. Empty if there is no other.
  std::vector<Row> next_sequence() {
    row_ = {};
    while (program_.has_more()) {
      const auto opcode = program_.read<uint8_t>();
      if (opcode >= operand_counts_.size()) {
        advance_by_special(opcode);
        row_.line += line_base_ + static_cast<int>((opcode - operand_counts_.size()) % line_range_);
        add_row();
      } else if (opcode != 0) {
        run_standard(opcode);
      } else if (run_extended()) {
        add_row();
        return std::exchange(rows_, {});
      }
    }
    return {};
  }

 private:
  void add_row() {
    rows_.push_back(row_);
    row_.is_prologue_end = false;
  }

  void advance_by_special(uint8_t opcode) {
    row_.address += (opcode - operand_counts_.size()) / line_range_ * instruction_bytes_;
  }

  void run_standard(uint8_t opcode) {
    switch (opcode) {
      case DW_LNS_copy:
        return add_row();
      case DW_LNS_const_add_pc:
        return advance_by_special(UINT8_MAX);
      case DW_LNS_advance_pc:
        row_.address += program_.read_unsigned() * instruction_bytes_;
        return;
      case DW_LNS_fixed_advance_pc:
        row_.address += program_.read<uint16_t>();
        return;
      case DW_LNS_advance_line:
        row_.line += static_cast<uint32_t>(program_.read_signed());
        return;
      case DW_LNS_set_file:
        row_.file = static_cast<uint32_t>(program_.read_unsigned());
        return;
      case DW_LNS_set_prologue_end:
        row_.is_prologue_end = true;
        return;
      default:
        for (int operand = 0; operand < operand_counts_[opcode]; ++operand) program_.read_unsigned();
    }
  }

  /// True if it ends the sequence.
  bool run_extended() {
    const uint64_t size = program_.read_unsigned();
    Cursor operation = program_.take(size);
    const auto opcode = operation.read<uint8_t>();
    if (opcode == DW_LNE_set_address)
      row_.address = size == 1 + sizeof(uint32_t) ? operation.read<uint32_t>() : operation.read<uint64_t>();
    return opcode == DW_LNE_end_sequence;
  }

  Cursor program_;
  uint8_t instruction_bytes_ = 1;
  int8_t line_base_ = 0;
  uint8_t line_range_ = 0;
  std::vector<uint8_t> operand_counts_;  ///< Of each standard opcode.
  Row row_;
  std::vector<Row> rows_;
};

}  // namespace

LineTable::LineTable(std::string_view bytes, const std::function<bool(uint64_t)>& is_code) {
  LineProgram program(bytes);
  for (std::vector<Row> rows; !(rows = program.next_sequence()).empty();) {
    const uint64_t begin = rows.front().address;
    const uint64_t end = rows.back().address;
    rows.pop_back();
    if (!is_code(begin)) {
      discarded_end_ = std::max(discarded_end_, end);
    } else if (begin < end && std::ranges::is_sorted(rows, {}, &Row::address)) {
      sequences_.push_back({begin, end, std::move(rows)});
    }
  }
  std::ranges::sort(sequences_, {}, &Sequence::begin);
}

const LineTable::Sequence* LineTable::sequence_at(uint64_t address) const {
  const auto after = std::ranges::upper_bound(sequences_, address, {}, &Sequence::begin);
  return after != sequences_.begin() && address < after[-1].end ? &after[-1] : nullptr;
}

const Row* LineTable::at(uint64_t address) const {
  const Sequence* const sequence = sequence_at(address);
  return sequence == nullptr ? nullptr
                             : &std::ranges::upper_bound(sequence->rows, address, {}, &Row::address)[-1];
}

std::span<const Row> LineTable::between(uint64_t begin, uint64_t end) const {
  const Sequence* const sequence = sequence_at(begin);
  if (sequence == nullptr || end <= begin) return {};
  return {std::ranges::lower_bound(sequence->rows, begin, {}, &Row::address),
          std::ranges::lower_bound(sequence->rows, end, {}, &Row::address)};
}

bool LineTable::is_discarded(uint64_t begin, uint64_t end) const {
  if (end > discarded_end_) return false;
  const Sequence* const sequence = sequence_at(begin);
  return sequence == nullptr || end > sequence->end || at(begin)->address != begin;
}

}  // namespace weft::symbols
