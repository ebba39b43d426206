#pragma once

#include <memory>
#include <string>
#include <vector>

#include <weft/stack.hpp>

#include "present/text/output.hpp"

namespace weft::present {

/// Writes events in one of `weft report`'s formats.
class Printer {
 public:
  virtual ~Printer() = default;
  virtual void print(const Event& event) = 0;
  virtual void print(const Loss& loss) = 0;
  /// Writes what it holds back in the hope of a later event.
  virtual void flush() {}

  // For several printers that take turns. Each skips what another prints.
  virtual void skip(const Event& /*event*/) {}
  virtual void skip(const Loss& /*loss*/) {}
  /// False where the turn can change. It is the same whether the latest event was printed or skipped.
  virtual bool may_hold_text() const { return false; }
};

struct TextStyle {
  bool is_aligned = false;
  bool is_coloured = false;
  bool is_raw = false;  ///< Fields even where an event has a message.
  /// Whether the entry of a system call waits for its exit, so that they share a line. The events must then
  /// come in time order, and nothing else may write between them.
  bool joins_syscalls = false;
};

std::unique_ptr<Printer> make_text_printer(const Reader& reader, Symbolizer& symbolizer, Output& output,
                                           TextStyle style);
std::unique_ptr<Printer> make_jsonl_printer(const Reader& reader, Symbolizer& symbolizer, Output& output);
/// Each of `columns` is a field with a column to itself. With none, the fields are one column of JSON.
std::unique_ptr<Printer> make_csv_printer(Reader& reader, Symbolizer& symbolizer, Output& output,
                                          const std::vector<std::string>& columns);

/// Whether a context field is the one that a member of EventType::Roles stands for.
inline bool has_role(const Field& field, const Field& role) { return role.type && field.name == role.name; }

}  // namespace weft::present
