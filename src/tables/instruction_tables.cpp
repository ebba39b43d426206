// The tables of an instruction trace.

#include <unordered_map>

#include "analysis/instructions/trace_log.hpp"
#include "reader/batch_hook.hpp"
#include "replay/cursor.hpp"
#include "replay/x86/disassemble.hpp"
#include "symbols/binary.hpp"
#include "tables/derived_table.hpp"

namespace weft::tables {
namespace {

/// Goes through the blocks and markers of every call that a condition on `index` allows.
class StepPass : public Pass {
 public:
  explicit StepPass(const PassInput& input) : reader_(input.reader()), indexes_(input.on("index")) {}

  const replay::Function& function() const { return log_->code().function_of(*cursor->block()); }
  std::string_view module() const {
    return symbols::base_name(log_->code().module_of(*cursor->block()).path);
  }

  std::optional<replay::Cursor> cursor;
  const TracedCall* call = nullptr;

 protected:
  bool next_step() {
    if (++step_count_ % 65'536 == 0) reader::BatchHook::call();
    while (!cursor || !cursor->next() || static_cast<int64_t>(cursor->index()) > indexes_.most) {
      if (!next_call()) return false;
    }
    return true;
  }

 private:
  bool next_call() {
    cursor.reset();
    const auto first = static_cast<uint64_t>(std::max<int64_t>(indexes_.least, 0));
    while (!calls_.empty() && calls_[0].first_index + calls_[0].instructions < first)
      calls_ = calls_.subspan(1);
    if (!calls_.empty()) {
      call = calls_.data();
      calls_ = calls_.subspan(1);
      cursor.emplace(*log_, *call, first);
      return true;
    }
    if (next_trace_ == reader_.traces().size()) return false;
    trace = next_trace_++;
    if (!replay::Log::exists_in(reader_.traces()[trace].path)) return true;
    log_ = analysis::open_log(reader_, trace);
    calls_ = log_->calls();
    return true;
  }

  Reader& reader_;
  const Condition& indexes_;
  size_t next_trace_ = 0;
  std::unique_ptr<replay::Log> log_;
  std::span<const TracedCall> calls_;  ///< Those still to come.
  uint64_t step_count_ = 0;
};

class InstructionPass final : public StepPass {
 public:
  using StepPass::StepPass;

  bool next() override {
    offset += length;
    if (!cursor || ++position == cursor->block()->lengths.size()) {
      do {
        if (!next_step()) return false;
      } while (!cursor->is_block());
      position = offset = 0;
    }
    length = cursor->block()->lengths[position];
    return true;
  }

  uint64_t ip() const { return cursor->block()->address + offset; }

  Value assembly() {
    if (std::exchange(texts_trace_, trace) != trace) texts_.clear();
    const std::span<const uint8_t> bytes = std::span(cursor->block()->bytes).subspan(offset, length);
    const auto [place, is_new] = texts_.try_emplace(bytes.data());
    if (is_new) place->second = replay::x86::disassemble(bytes, ip(), cursor->block()->is_32_bit).text;
    return Value::string(place->second);
  }

  size_t position = 0, offset = 0, length = 0;  ///< Of the row's instruction, in its block.

 private:
  std::unordered_map<const uint8_t*, std::string> texts_;
  size_t texts_trace_ = 0;
};

class AccessPass final : public StepPass {
 public:
  using StepPass::StepPass;

  bool next() override {
    while (rest_.empty()) {
      if (!next_step()) return false;
      rest_ = cursor->accesses();
    }
    access = rest_.data();
    rest_ = rest_.subspan(1);
    return true;
  }

  /// Absent for an access without an instruction, such as the kernel's to a signal's frame.
  Value ip() const {
    if (!cursor->is_block()) return {};
    uint64_t address = cursor->block()->address;
    for (size_t index = 0; index < access->instruction; ++index) address += cursor->block()->lengths[index];
    return natural_cell(address);
  }

  const MemoryAccess* access = nullptr;

 private:
  std::span<const MemoryAccess> rest_;
};

constexpr Getter<InstructionPass> instruction_getters[] = {
    {"index", Form::integer,
     [](InstructionPass& row) {
       return integer_cell(static_cast<int64_t>(row.cursor->index() + row.position));
     }},
    {"call", Form::integer, [](InstructionPass& row) { return integer_cell(row.call->number); }},
    {"tid", Form::integer, [](InstructionPass& row) { return integer_cell(row.cursor->tid()); }},
    {"depth", Form::integer, [](InstructionPass& row) { return integer_cell(row.cursor->depth()); }},
    {"ip", Form::natural, [](InstructionPass& row) { return natural_cell(row.ip()); }},
    {"size", Form::integer,
     [](InstructionPass& row) { return integer_cell(static_cast<int64_t>(row.length)); }},
    {"asm", Form::text, [](InstructionPass& row) { return row.assembly(); }},
    {"symbol", Form::text, [](InstructionPass& row) { return text_cell(row.function().name); }},
    {"offset", Form::integer,
     [](InstructionPass& row) {
       return integer_cell(static_cast<int64_t>(row.ip() - row.function().address));
     }},
    {"module", Form::text, [](InstructionPass& row) { return text_cell(row.module()); }},
};

constexpr Getter<AccessPass> access_getters[] = {
    {"index", Form::integer,
     [](AccessPass& row) {
       return integer_cell(static_cast<int64_t>(row.cursor->index() + row.access->instruction));
     }},
    {"call", Form::integer, [](AccessPass& row) { return integer_cell(row.call->number); }},
    {"tid", Form::integer, [](AccessPass& row) { return integer_cell(row.cursor->tid()); }},
    {"ip", Form::natural, [](AccessPass& row) { return row.ip(); }},
    {"symbol", Form::text,
     [](AccessPass& row) { return row.cursor->is_block() ? text_cell(row.function().name) : Value(); }},
    {"is_write", Form::boolean,
     [](AccessPass& row) { return boolean_cell(row.access->kind == MemoryAccess::Kind::write); }},
    {"by_kernel", Form::boolean, [](AccessPass& row) { return boolean_cell(row.access->is_by_kernel); }},
    {"address", Form::natural, [](AccessPass& row) { return natural_cell(row.access->address); }},
    {"size", Form::integer,
     [](AccessPass& row) { return integer_cell(static_cast<int64_t>(row.access->size)); }},
    {"value", Form::natural,
     [](AccessPass& row) {
       return row.access->value.empty() ? Value() : natural_cell(row.access->number());
     }},
};

}  // namespace

std::unique_ptr<Table> make_instruction_table(Source& source) {
  return make_derived_table<InstructionPass>(source, instruction_getters);
}

std::unique_ptr<Table> make_access_table(Source& source) {
  return make_derived_table<AccessPass>(source, access_getters);
}

}  // namespace weft::tables
