#pragma once

#include <string>
#include <vector>

#include <weft/reader.hpp>

#include "cli/command.hpp"
#include "cli/selection.hpp"
#include "present/text/output.hpp"
#include "replay/log.hpp"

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
  /// Whether events can be picked by name, field, CPU and process. Otherwise it is by time alone.
  virtual bool can_pick_events() const { return true; }
  /// Returns how many events it read.
  virtual uint64_t read(Reader& reader, present::Output& output) = 0;
  void warn(const Warning& warning, present::Output& output);
  const Selection& selection() const { return selection_; }
  const std::vector<std::string>& paths() const { return paths_; }

 private:
  Selection selection_;
  std::vector<std::string> paths_;
  bool is_strict_ = false;
  bool is_damaged_ = false;
  uint64_t warning_count_ = 0;
};

/// Opens a trace's log for a command, which then prints its warnings unless `on_warning` takes them.
std::unique_ptr<replay::Log> open_instructions(const std::string& trace,
                                               const std::function<void(const Warning&)>& on_warning = {});
/// Gives `print` the standard output, and does not mind if its reader goes away.
void with_standard_output(const std::function<void(present::Output&)>& print);

}  // namespace weft::cli
