#pragma once

#include "present/text/output.hpp"
#include "replay/log.hpp"

namespace weft::present {

class InstructionPrinter {
 public:
  virtual ~InstructionPrinter() = default;
  virtual void print(const Instruction& instruction) = 0;
  virtual void print(const InstructionMark& mark) = 0;
};

/// `format` is "text", "jsonl" or "csv".
std::unique_ptr<InstructionPrinter> make_instruction_printer(std::string_view format, replay::Log& log,
                                                             Output& output, bool with_source);

}  // namespace weft::present
