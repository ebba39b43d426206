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

/// Describes each instruction of the code once, however often it ran.
template <class Description>
class CachingPrinter : public InstructionPrinter {
 protected:
  CachingPrinter(replay::Log& log, Output& output, bool with_source)
      : output_(output), text_(log.code()), with_source_(with_source) {}

  virtual Description describe_code(const Instruction& instruction,
                                    const std::optional<symbols::SourceFrame>& line) = 0;

  const Description& description_of(const Instruction& instruction) {
    const auto [place, is_new] = descriptions_.try_emplace(instruction.bytes.data());
    if (!is_new) return place->second;
    return place->second = describe_code(
               instruction, with_source_ ? text_.sources().line_at(instruction.module, instruction.build_id,
                                                                   instruction.module_ip)
                                         : std::nullopt);
  }

  Output& output_;
  CodeText text_;

 private:
  bool with_source_;
  std::unordered_map<const uint8_t*, Description> descriptions_;
};

struct InstructionText {
  std::string address_and_bytes;
  std::string place_and_assembly;
  std::string source;
};

class TextInstructionPrinter final : public CachingPrinter<InstructionText> {
 public:
  TextInstructionPrinter(replay::Log& log, Output& output, bool with_source)
      : CachingPrinter(log, output, with_source),
        index_width_(fmt::format("{}", log.instruction_count()).size()) {}

  void print(const Instruction& instruction) override {
    const InstructionText& description = description_of(instruction);
    if (!description.source.empty() && description.source != source_)
      put_note(instruction.depth, description.source);
    source_ = description.source;
    const size_t start = output_.size();
    output_.put_unsigned(instruction.index);
    output_.align_right(start, index_width_);
    output_.put(description.address_and_bytes);
    indent(instruction.depth);
    output_.put(description.place_and_assembly);
    if (!instruction.registers.empty()) output_.put("  ;" + list(instruction.registers));
    output_.end_line();
  }

  void print(const InstructionMark& mark) override {
    const TracedCall& call = *mark.call;
    const auto place = [&] { return plain(analysis::describe_place(mark.symbol, mark.module, mark.offset)); };
    switch (mark.kind) {
      case MarkKind::call_begin:
        source_ = {};
        return output_.put_line(
            fmt::format("-- call {} of {}, in thread {}", call.number, plain(call.function), call.tid));
      case MarkKind::call_end:
        return output_.put_line(fmt::format("-- end of call {} ({}), after {}", call.number,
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

  InstructionText describe_code(const Instruction& instruction,
                                const std::optional<symbols::SourceFrame>& line) override {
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
  void put_note(uint32_t depth, std::string_view note) {
    output_.put_spaces(index_width_ + address_width + bytes_width + 6);
    indent(depth);
    output_.put_line(note);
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
    JsonWriter json(output_);
    json.begin_object();
    json.raw().put(description_of(instruction));
    json.member("tid", instruction.tid);
    json.member("call", instruction.call->number);
    json.member("index", instruction.index);
    json.member("depth", instruction.depth);
    if (!gap_.empty()) json.member("after_gap", std::exchange(gap_, {}));
    if (signal_ != 0) json.member("after_signal", std::exchange(signal_, 0));
    if (!registers_before_.empty()) put_registers(json.key("registers_before").raw(), registers_before_);
    registers_before_.clear();
    if (!instruction.registers.empty()) put_registers(json.key("registers").raw(), instruction.registers);
    json.end_object();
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
  std::string describe_code(const Instruction& instruction,
                            const std::optional<symbols::SourceFrame>& line) override {
    return json_text([&](JsonWriter& json) { write_instruction(json, instruction, line); });
  }

  static void put_registers(Output& output, std::span<const RegisterValue> registers) {
    JsonWriter json(output);
    json.object([&] {
      for (const RegisterValue& changed : registers) json.member(changed.name, value_of(changed));
    });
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
                            instruction.depth, description_of(instruction), std::exchange(gap_, {})));
    output_.end_line();
  }
  void print(const InstructionMark& mark) override {
    if (mark.kind == MarkKind::gap) gap_ = mark.reason;
  }

 private:
  std::string describe_code(const Instruction& instruction,
                            const std::optional<symbols::SourceFrame>& line) override {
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
