#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "reader/selection.hpp"

namespace weft::cli {

/// The options with which every reading command narrows its traces.
class SelectionOptions {
 public:
  /// The options refer to this object, and throw Error for a value that makes no sense.
  std::vector<Option> options();
  /// Only the options that select or shift times.
  std::vector<Option> time_options();
  /// Throws Error for a name that the traces lack.
  void apply(Reader& reader) const;

  /// These two can be asked before the traces are open.
  bool narrows() const { return selection_.narrows() || begin_ || end_; }
  bool picks_events() const { return selection_.picks_events(); }
  bool has_absolute_time() const { return (begin_ && !begin_->is_relative) || (end_ && !end_->is_relative); }

 private:
  struct Time {
    int64_t ns;
    bool is_relative;  ///< To the first event.
  };
  struct Offset {
    std::string path;
    int64_t ns;
  };

  static Time parse_time(const std::string& text);
  void apply_offsets(Reader& reader) const;
  void apply_times(Reader& reader) const;

  reader::Selection selection_;  ///< Without the times, which can depend on the first event.
  std::optional<Time> begin_, end_;
  std::vector<Offset> offsets_;
};

/// The items of "a,b,c".
std::vector<std::string> split_list(std::string_view text);

}  // namespace weft::cli
