#pragma once

#include <functional>
#include <optional>

#include "cli/command.hpp"
#include "present/instructions/listing.hpp"

namespace weft::cli {

/// The options of `weft report --instructions`.
class InstructionListing {
 public:
  /// The options refer to this object.
  std::vector<Option> options();
  /// Throws UsageError.
  void check_options(bool reverses_or_follows) const;
  bool is_wanted() const { return is_wanted_; }

  /// Lists the instructions of the reader's trace, with its events among them, and returns how many. A
  /// `limit` of 0 is none.
  uint64_t print(Reader& reader, present::Output& output, const std::string& format, uint64_t limit,
                 const present::PrinterFactory& make_event_printer) const;

 private:
  void set_range(std::string_view text);

  bool is_wanted_ = false;
  bool with_source_ = false;
  std::optional<uint64_t> call_;
  std::optional<std::pair<uint64_t, uint64_t>> range_;
};

}  // namespace weft::cli
