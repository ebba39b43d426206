#pragma once

#include <string>

#include "capture/recording.hpp"

namespace weft::cli {

/// Shows how a recording or a conversion is going on one line of stderr, where that is a terminal and weft is
/// in its foreground.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  ~Progress() { clear(); }

  /// Cheap unless it is time to draw.
  void update(const capture::Recording& recording);
  /// For progress other than a recording's: call show() whenever is_due().
  bool is_due();
  void show(const std::string& text);
  /// To be called before anything else is printed.
  void clear();

 private:
  bool is_terminal_;
  bool is_shown_ = false;
  pid_t session_ = ::getsid(0);  ///< The one that the user started weft in.
  uint64_t start_ns_;
  uint64_t next_ns_;
};

std::string describe_totals(const capture::Totals& totals);
/// "1,200 spans, 3 slow, 3 kept in detail"
std::string describe_spans(const capture::SpanTotals& spans);

/// What a recording was converted to.
struct TraceFile {
  std::string path;
  uint64_t size_bytes = 0;
};

/// The closing line: events, losses, size and what to type next. Lines before it say why there are no events,
/// or what to do about losses.
std::string summarize(const capture::Recording& recording, const std::string& next_command,
                      const std::optional<TraceFile>& file = {});
void print_summary(const capture::Recording& recording, const std::string& next_command,
                   const std::optional<TraceFile>& file = {});

}  // namespace weft::cli
