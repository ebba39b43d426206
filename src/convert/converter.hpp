#pragma once

#include "convert/output_formats.hpp"

namespace weft::convert {

struct Converted {
  uint64_t events = 0;
  uint64_t span_events = 0;  ///< Those of them that are outside the selection.
  std::string contents;      ///< "1,200 events"
  std::string omissions;     ///< A warning of several lines; empty if the format held everything.
};

/// Writes a reader's selection in another format. It calls nothing above it: to watch or interrupt it, the
/// caller sets a reader::BatchHook, and can ask for the progress from there.
class Converter {
 public:
  enum class Stage : uint8_t { finding_spans, looking_ahead, converting, finishing };

  Converter(Reader& reader, const SymbolOptions& symbols, const Destination& destination,
            std::optional<uint64_t> call);
  Converter(const Converter&) = delete;

  /// Failures throw Error.
  Converted run(const OutputFormat& format);

  Stage stage() const { return stage_; }
  /// The events that this stage has read so far.
  uint64_t events() const { return events_; }
  /// How much of the selection's time this stage has been through, from 0 to 1, if that is known. The first
  /// call reads the end of the traces.
  std::optional<double> share_done();

 private:
  void start(Stage stage) {
    stage_ = stage;
    events_ = 0;
  }
  void count(const Event& event) {
    latest_ns_ = event.time_ns();
    if (events_++ == 0) first_ns_ = latest_ns_;
  }

  Symbolizer symbolizer_;
  Omissions omissions_;
  Job job_;
  Stage stage_ = Stage::finding_spans;
  uint64_t events_ = 0;
  int64_t first_ns_ = 0, latest_ns_ = 0;
  std::optional<int64_t> last_ns_;
};

}  // namespace weft::convert
