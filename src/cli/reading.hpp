#pragma once

#include <string>
#include <vector>

#include <weft/reader.hpp>

#include "cli/command.hpp"
#include "cli/selection.hpp"
#include "present/text/output.hpp"

namespace weft::cli {

/// What the commands that read traces share: the operands, the selection, warnings and the exit status.
class ReadingCommand : public Command {
 public:
  std::vector<Option> options() final;
  int run(const std::vector<std::string>& operands) final;

 protected:
  virtual std::vector<Option> own_options() = 0;
  /// Throws UsageError for options that do not go together.
  virtual void check_options() const {}
  /// Whether the one trace is to be read while it is being recorded.
  virtual bool follows() const { return false; }
  /// Whether the options can select by name, field, CPU and process. Otherwise they select by time alone.
  virtual bool can_pick_events() const { return true; }
  /// Returns how many events it read.
  virtual uint64_t read(Reader& reader, present::Output& output) = 0;
  const SelectionOptions& selection() const { return selection_; }
  const std::vector<std::string>& paths() const { return paths_; }

 private:
  void warn(const Warning& warning, present::Output& output);

  SelectionOptions selection_;
  std::vector<std::string> paths_;
  bool is_strict_ = false;
  bool is_damaged_ = false;
  uint64_t warning_count_ = 0;
};

void print_trace_warning(const Warning& warning);

/// Throws UsageError if several of the traces have instructions.
void check_one_instruction_trace(const Reader& reader);

/// Gives `print` the standard output, and treats a closed pipe as success.
void with_standard_output(const std::function<void(present::Output&)>& print);

}  // namespace weft::cli
