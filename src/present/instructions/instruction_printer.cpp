#include "present/instructions/instruction_printer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "analysis/instructions/profile.hpp"
#include "base/units.hpp"
#include "present/instructions/code_text.hpp"
#include "present/text/escapes.hpp"

namespace weft::present {
namespace {

using MarkKind = InstructionMark::Kind;

std::string value_of(const RegisterValue& changed) {
  return changed.high.value_or(0) != 0 ? fmt::format("{:#x}{:016x}", *changed.high, changed.value)
                                       : fmt::format("{:#x}", changed.value);
}

std::string signal_name(int signal) {
  const char* const name = ::sigabbrev_np(signal);
  return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", signal);
}

/// Words each instruction of the code once, however often it ran.
template <class Wording>
class CachingPrinter : public InstructionPrinter {
 protected:
  CachingPrinter(replay::Log& log, Output& output, bool with_source)
      : output_(output), text_(log.code()), with_source_(with_source) {}

  virtual Wording word(const Instruction& instruction, const std::optional<symbols::SourceFrame>& line) = 0;

  const Wording& wording_of(const Instruction& instruction) {
    const auto [place, is_new] = wordings_.try_emplace(instruction.bytes.data());
    if (!is_new) return place->second;
    return place->second = word(
               instruction, with_source_ ? text_.sources().line_at(instruction.module, instruction.build_id,
                                                                   instruction.module_ip)
                                         : std::nullopt);
  }

  Output& output_;
  CodeText text_;

 private:
  bool with_source_;
  std::unordered_map<const uint8_t*, Wording> wordings_;
};

struct TextWording {
  std::string address_and_bytes;
  std::string place_and_assembly;
  std::string source;
};

class TextInstructionPrinter final : public CachingPrinter<TextWording> {
 public:
  TextInstructionPrinter(replay::Log& log, Output& output, bool with_source)
      : CachingPrinter(log, output, with_source),
        index_width_(fmt::format("{}", log.instruction_count()).size()) {}

  void print(const Instruction& instruction) override {
    const TextWording& wording = wording_of(instruction);
    if (!wording.source.empty() && wording.source != source_) put_note(instruction.depth, wording.source);
    source_ = wording.source;
    const size_t start = output_.size();
    output_.put_unsigned(instruction.index);
    output_.align_right(start, index_width_);
    output_.put(wording.address_and_bytes);
    indent(instruction.depth);
    output_.put(wording.place_and_assembly);
    if (!instruction.registers.empty()) output_.put("  ;" + list(instruction.registers));
    output_.end_line();
  }

  void print(const InstructionMark& mark) override {
    const TracedCall& call = *mark.call;
    const auto place = [&] { return plain(analysis::describe_place(mark.symbol, mark.module, mark.offset)); };
    switch (mark.kind) {
      case MarkKind::call_begin:
        source_ = {};
        return put_line(
            fmt::format("-- call {} of {}, in thread {}", call.number, plain(call.function), call.tid));
      case MarkKind::call_end:
        return put_line(fmt::format("-- end of call {} ({}), after {}", call.number,
                                    replay::name_of(call.end),
                                    format_count_of(call.instructions, "instruction")));
      case MarkKind::signal:
        return put_note(mark.depth, fmt::format("-- {} at {}", signal_name(mark.signal), place()));
      case MarkKind::gap:
        if (mark.reason == "parked")
          return put_note(mark.depth, "-- gap (parked): the goroutine left its thread");
        return put_note(mark.depth, fmt::format("-- gap ({}): instructions are missing from {} on",
                                                mark.reason, mark.ip != 0 ? place() : "here"));
      case MarkKind::registers:
        return put_note(mark.depth, "-- registers:" + list(mark.registers));
      case MarkKind::time:
        return;
    }
  }

 private:
  static constexpr size_t address_width = 14;
  static constexpr size_t bytes_width = 20;
  static constexpr uint32_t max_indented_depth = 40;

  TextWording word(const Instruction& instruction, const std::optional<symbols::SourceFrame>& line) override {
    return {fmt::format("  {:>#{}x}  {:<{}}  ", instruction.ip, address_width, hexadecimal(instruction.bytes),
                        bytes_width),
            fmt::format(
                "{:<20}  {}",
                plain(analysis::describe_place(instruction.symbol, instruction.module, instruction.offset)),
                text_.assembly(instruction.bytes, instruction.ip, instruction.is_32_bit)),
            line ? text_.source(*line) : ""};
  }

  static std::string list(std::span<const RegisterValue> registers) {
    std::string text;
    for (const RegisterValue& changed : registers)
      text += fmt::format(" {}={}", changed.name, value_of(changed));
    return text;
  }

  void indent(uint32_t depth) {
    output_.put_spaces(size_t{2} * std::min(depth, max_indented_depth));
    if (depth > max_indented_depth) output_.put(fmt::format("[{}] ", depth));
  }
  void put_line(std::string_view line) {
    output_.put(line);
    output_.end_line();
  }
  void put_note(uint32_t depth, std::string_view note) {
    output_.put_spaces(index_width_ + address_width + bytes_width + 6);
    indent(depth);
    put_line(note);
  }

  size_t index_width_;
  std::string_view source_;
};

/// Every line is an instruction, so what the marks say goes into the next one.
class JsonInstructionPrinter final : public CachingPrinter<std::string> {
 public:
  JsonInstructionPrinter(replay::Log& log, Output& output, bool with_source)
      : CachingPrinter(log, output, with_source) {}

  void print(const Instruction& instruction) override {
    output_.put(wording_of(instruction));
    output_.put_signed(instruction.tid);
    output_.put(R"(,"call":)");
    output_.put_unsigned(instruction.call->number);
    output_.put(R"(,"index":)");
    output_.put_unsigned(instruction.index);
    output_.put(R"(,"depth":)");
    output_.put_unsigned(instruction.depth);
    if (!gap_.empty()) output_.put(fmt::format(R"(,"after_gap":"{}")", std::exchange(gap_, {})));
    if (signal_ != 0) output_.put(fmt::format(R"(,"after_signal":{})", std::exchange(signal_, 0)));
    put_registers("registers_before", registers_before_);
    registers_before_.clear();
    put_registers("registers", instruction.registers);
    output_.put('}');
    output_.end_line();
  }

  void print(const InstructionMark& mark) override {
    if (mark.kind == MarkKind::gap) gap_ = mark.reason;
    if (mark.kind == MarkKind::signal) signal_ = mark.signal;
    if (mark.kind == MarkKind::call_begin) registers_before_.clear();
    for (const RegisterValue& changed : mark.registers) {
      std::erase_if(registers_before_,
                    [&](const RegisterValue& earlier) { return earlier.name == changed.name; });
      registers_before_.push_back(changed);
    }
  }

 private:
  std::string word(const Instruction& instruction, const std::optional<symbols::SourceFrame>& line) override {
    return fmt::format(R"({{{},"tid":)", json_members(instruction, line));
  }

  void put_registers(std::string_view key, std::span<const RegisterValue> registers) {
    if (registers.empty()) return;
    output_.put(fmt::format(R"(,"{}":)", key));
    for (const RegisterValue& changed : registers) {
      output_.put(fmt::format(R"({}"{}":"{}")", &changed == registers.data() ? '{' : ',', changed.name,
                              value_of(changed)));
    }
    output_.put('}');
  }

  std::string_view gap_;
  int signal_ = 0;
  std::vector<RegisterValue> registers_before_;
};

class CsvInstructionPrinter final : public CachingPrinter<std::string> {
 public:
  CsvInstructionPrinter(replay::Log& log, Output& output, bool with_source)
      : CachingPrinter(log, output, with_source) {
    output_.put("index,call,tid,depth,ip,bytes,asm,symbol,offset,module,file,line,after_gap");
    output_.end_line();
  }

  void print(const Instruction& instruction) override {
    output_.put(fmt::format("{},{},{},{},{},{}", instruction.index, instruction.call->number, instruction.tid,
                            instruction.depth, wording_of(instruction), std::exchange(gap_, {})));
    output_.end_line();
  }
  void print(const InstructionMark& mark) override {
    if (mark.kind == MarkKind::gap) gap_ = mark.reason;
  }

 private:
  std::string word(const Instruction& instruction, const std::optional<symbols::SourceFrame>& line) override {
    const auto cell = [](std::string_view text) { return escaped(put_csv_cell, text); };
    return fmt::format("{:#x},{},{},{},{},{},{}", instruction.ip, hexadecimal(instruction.bytes),
                       cell(instruction.disassemble()), cell(instruction.symbol), instruction.offset,
                       cell(symbols::base_name(instruction.module)),
                       line ? fmt::format("{},{}", cell(line->file), line->line) : ",");
  }

  std::string_view gap_;
};

}  // namespace

std::unique_ptr<InstructionPrinter> make_instruction_printer(std::string_view format, replay::Log& log,
                                                             Output& output, bool with_source) {
  if (format == "jsonl") return std::make_unique<JsonInstructionPrinter>(log, output, with_source);
  if (format == "csv") return std::make_unique<CsvInstructionPrinter>(log, output, with_source);
  return std::make_unique<TextInstructionPrinter>(log, output, with_source);
}

}  // namespace weft::present
