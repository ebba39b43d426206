#pragma once

#include "analysis/comparison/comparison.hpp"
#include "cli/symbol_options.hpp"
#include "present/text/output.hpp"

namespace weft::cli {

/// The half of `weft diff` that compares two recordings of events.
class RecordingDiff {
 public:
  /// The options that it shares with the comparison of instructions.
  struct Shared {
    bool is_json = false, is_strict = false;
    std::optional<uint64_t> limit;
  };

  /// They refer to this object.
  std::vector<Option> options();
  /// Whether any option was given that only this half has.
  bool is_asked_for() const { return is_asked_for_; }
  /// Returns the exit status.
  int run(const analysis::Both<std::string>& paths, const Shared& shared);

 private:
  void check_options(const Shared& shared) const;
  void draw(const analysis::Both<Reader*>& readers, const analysis::Both<std::string>& paths,
            present::Output& output) const;
  bool exceeds_threshold(const analysis::RecordingComparison& comparison) const;

  bool is_asked_for_ = false;
  ExplainOptions options_;
  SymbolOptionParser symbols_;
  std::optional<double> threshold_percent_;
  bool wants_flame_graph_ = false, is_off_cpu_ = false;
  std::optional<std::string> picture_path_;
};

}  // namespace weft::cli
