#include "present/instructions/instruction_printer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "analysis/instructions/profile.hpp"
#include "analysis/instructions/variable_namer.hpp"
#include "base/units.hpp"
#include "present/crashes/text.hpp"
#include "present/instructions/code_text.hpp"
#include "present/text/escapes.hpp"

namespace weft::present {
namespace {

using MarkKind = InstructionMark::Kind;

std::string value_of(const RegisterValue& changed) {
  return changed.high.value_or(0) != 0 ? fmt::format("{:#x}{:016x}", *changed.high, changed.value)
                                       : fmt::format("{:#x}", changed.value);
}

/// A value as a number: its last byte in memory comes first.
std::string value_of(const MemoryAccess& access) {
  if (access.size <= sizeof(uint64_t)) return fmt::format("{:#x}", access.number());
  const std::string digits = hexadecimal(std::vector(access.value.rbegin(), access.value.rend()));
  return "0x" + digits.substr(std::min(digits.find_first_not_of('0'), digits.size() - 1));
}

std::string_view name_of(MemoryAccess::Kind kind) {
  return kind == MemoryAccess::Kind::read ? "read" : "write";
}

bool has_address(const Fault& fault) { return fault.code > 0 && fault.code != SI_KERNEL; }

/// Describes each instruction of the code once, however often it ran.
template <class Description>
class CachingPrinter : public InstructionPrinter {
 protected:
  CachingPrinter(replay::Log& log, Output& output, bool with_source)
      : output_(output), text_(log.code()), variables_(log), with_source_(with_source) {}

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
  analysis::VariableNamer variables_;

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
    variables_.see(instruction);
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
    if (!instruction.memory.empty()) output_.put("  ; " + list(instruction.memory));
    output_.end_line();
  }

  void print(const InstructionMark& mark) override {
    const TracedCall& call = *mark.call;
    const auto place = [](const InstructionPlace& at) {
      return plain(analysis::describe_place(at.symbol, at.module, at.offset));
    };
    switch (mark.kind) {
      case MarkKind::call_begin:
        source_ = {};
        output_.put_line(
            call.is_whole_thread
                ? fmt::format("-- call {}: thread {} of process {}", call.number, call.tid, call.pid)
                : fmt::format("-- call {} of {}, in thread {}", call.number, plain(call.function), call.tid));
        if (call.dropped_instructions == 0) return;
        return output_.put_line(
            fmt::format("-- {} not kept", format_count_of(call.dropped_instructions, "instruction")));
      case MarkKind::callers:
        for (const InstructionPlace& caller : mark.callers)
          put_note(caller.depth, "-- called from " + place(caller));
        return;
      case MarkKind::fault:
        return put_note(
            mark.depth,
            fmt::format(
                "-- {} by {} at {}{}", mark.fault->is_fatal ? "killed" : "stopped", signal_name(mark.signal),
                place(mark),
                has_address(*mark.fault) ? fmt::format(", for address {:#x}", mark.fault->address) : ""));
      case MarkKind::memory:
        return put_note(mark.depth, "-- " + list(mark.memory));
      case MarkKind::call_end:
        return output_.put_line(fmt::format("-- end of call {} ({}), after {}", call.number,
                                            replay::name_of(call.end),
                                            format_count_of(call.instructions, "instruction")));
      case MarkKind::signal:
        return put_note(mark.depth, fmt::format("-- {} at {}", signal_name(mark.signal), place(mark)));
      case MarkKind::gap:
        if (mark.reason == "parked")
          return put_note(mark.depth, "-- gap (parked): the goroutine left its thread");
        return put_note(mark.depth, fmt::format("-- gap ({}): instructions are missing from {} on",
                                                mark.reason, mark.ip != 0 ? place(mark) : "here"));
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

  std::string list(std::span<const MemoryAccess> accesses) {
    constexpr uint64_t longest_shown_bytes = 64;
    std::string text;
    for (const MemoryAccess& access : accesses) {
      text +=
          fmt::format("{}{}{} {} at {:#x}", text.empty() ? "" : ", ", access.is_by_kernel ? "kernel " : "",
                      name_of(access.kind), access.size, access.address);
      if (const std::string name = variables_.name_of(access); !name.empty())
        text += fmt::format(" ({})", plain(name));
      if (!access.value.empty() && access.size <= longest_shown_bytes) text += " = " + value_of(access);
    }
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
    variables_.see(instruction);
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
    if (!memory_before_.empty()) json.key("memory_before").raw().put(std::exchange(memory_before_, {}) + "]");
    if (!instruction.memory.empty()) {
      json.key("memory").objects(instruction.memory,
                                 [&](const MemoryAccess& access) { put_access(json, access); });
    }
    if (instruction.net_ns) json.member("net_ns", *instruction.net_ns);
    if (!callers_.empty()) put_callers(json.key("callers"));
    if (instruction.fault != nullptr) json.key("fault").object([&] { put_fault(json, *instruction.fault); });
    json.end_object();
    output_.end_line();
  }

  void print(const InstructionMark& mark) override {
    if (mark.kind == MarkKind::gap) gap_ = mark.reason;
    if (mark.kind == MarkKind::signal) signal_ = mark.signal;
    if (mark.kind == MarkKind::call_begin) {
      registers_before_.clear();
      memory_before_.clear();
    }
    if (mark.kind == MarkKind::callers) callers_.assign(mark.callers.begin(), mark.callers.end());
    for (const MemoryAccess& access : mark.memory) {
      memory_before_ += memory_before_.empty() ? "[{" : ",{";
      memory_before_ += json_text([&](JsonWriter& json) { put_access(json, access); }) + "}";
    }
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

  void put_access(JsonWriter& json, const MemoryAccess& access) {
    json.member("access", name_of(access.kind));
    json.member("address", fmt::format("{:#x}", access.address));
    json.member("size", access.size);
    if (!access.value.empty()) json.member("value", value_of(access));
    if (const std::string name = variables_.name_of(access); !name.empty()) json.member("variable", name);
    if (access.is_by_kernel) json.member("by", "kernel");
  }

  static void put_fault(JsonWriter& json, const Fault& fault) {
    json.member("signal", signal_name(fault.signal));
    json.member("ip", fmt::format("{:#x}", fault.ip));
    if (has_address(fault)) json.member("address", fmt::format("{:#x}", fault.address));
  }

  void put_callers(JsonWriter& json) {
    json.objects(std::exchange(callers_, {}), [&](const InstructionPlace& caller) {
      json.member("ip", fmt::format("{:#x}", caller.ip));
      if (!caller.symbol.empty()) json.member("symbol", caller.symbol);
      json.member("offset", caller.offset);
      json.member("module", symbols::base_name(caller.module));
    });
  }

  std::string_view gap_;
  int signal_ = 0;
  std::string memory_before_;  ///< A JSON array, without its closing bracket.
  std::vector<InstructionPlace> callers_;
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
