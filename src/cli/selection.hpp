#pragma once

#include <optional>
#include <string>
#include <vector>

#include <weft/reader.hpp>

#include "cli/command.hpp"

namespace weft::cli {

/// The options with which every reading command narrows its traces.
class Selection {
 public:
  /// They refer to this object, and throw Error for a value that makes no sense.
  std::vector<Option> options();
  /// Those among them that leave every event of a stretch of time.
  std::vector<Option> time_options();
  /// Throws Error for a name that the traces lack.
  void apply(Reader& reader) const;
  void apply_offsets(Reader& reader) const;
  /// What --begin and --end came to when the selection was applied.
  std::pair<int64_t, int64_t> range() const { return range_; }

  bool narrows() const;
  /// Whether it leaves out some of the events of the threads and times that it keeps.
  bool picks_events() const { return !events_.empty() || !filters_.empty() || !cpus_.empty(); }
  /// Whether it may keep some of a type's events and leave out others, by their CPU or their values.
  bool thins(const EventType& type) const;
  const std::vector<std::string>& events() const { return events_; }
  const std::vector<int32_t>& cpus() const { return cpus_; }
  const std::vector<int64_t>& pids() const { return pids_; }

 private:
  struct Filter {
    std::string events;  ///< Empty for all.
    std::string expression;
  };
  struct Time {
    int64_t ns;
    bool is_relative;  ///< To the first event.
  };
  struct Offset {
    std::string path;
    int64_t ns;
  };

  static Time parse_time(const std::string& text);
  void apply_times(Reader& reader) const;

  std::vector<std::string> events_;
  std::vector<Filter> filters_;
  std::vector<int32_t> cpus_;
  std::vector<int64_t> pids_;
  std::optional<Time> begin_, end_;
  mutable std::pair<int64_t, int64_t> range_ = {INT64_MIN, INT64_MAX};
  std::vector<Offset> offsets_;
};

/// The items of "a,b,c".
std::vector<std::string> split_list(std::string_view text);

}  // namespace weft::cli
