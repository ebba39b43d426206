#pragma once

// The traces beneath the tables. It lends a reader to each scan.

#include <functional>
#include <memory>

#include <weft/stack.hpp>

#include "reader/selection.hpp"

namespace weft::tables {

struct Options {
  /// Without `on_warning`, a missing program is among the reader's warnings. Lines are always looked up.
  SymbolOptions symbols = {};
  /// Called for each loss that a scan passes, so several scans report one loss several times.
  std::function<void(const Loss&)> on_loss = {};
  /// Narrows the reader's own selection of kinds of event. Several threads may call it at once.
  std::function<bool(const EventType&)> selects = {};
  /// Whether `host` and `trace` are shown even though there is only one trace.
  bool shows_origin = false;
};

/// A reader that one scan has to itself.
struct LentReader {
  Symbolizer& symbolizer() { return made ? *made : made.emplace(*reader, *symbols); }

  std::shared_ptr<Reader> reader;
  const SymbolOptions* symbols;
  std::optional<Symbolizer> made = {};
};

class Source {
 public:
  /// Traces that are analysed together, as places in Reader::traces().
  using Group = std::vector<size_t>;

  /// It takes over the reader, whose followers it drops. The reader's selection applies to every table.
  Source(Reader& reader, Options options);
  Source(const Source&) = delete;

  const Reader& reader() const { return reader_; }
  const reader::Selection& selection() const { return selection_; }
  const SymbolOptions& symbols() const { return options_.symbols; }
  bool selects(const EventType& type) const;
  bool shows_origin() const { return options_.shows_origin || reader_.traces().size() > 1; }
  /// Empty if the trace does not say.
  std::string_view host(size_t trace) const { return hosts_[trace]; }

  /// Threads of different machines, or of different recordings, must not be taken for one another. So each
  /// trace is a group by itself, but that one without switches joins its machine's only trace that has them.
  /// Throws Error if the selection is by anything but time.
  std::vector<Group> groups() const;

  std::shared_ptr<LentReader> lend(const reader::Selection& selection);
  /// With the selected range of time.
  std::shared_ptr<LentReader> lend(const Group& group);

  void warn(size_t trace, std::string message);
  void report(const Loss& loss) const;

 private:
  std::shared_ptr<LentReader> adopt(Reader copy) const;
  void prepare(Reader& lent, const reader::Selection& selection) const;

  Reader& reader_;
  Options options_;
  const reader::Selection selection_;
  std::vector<std::string_view> hosts_;
  std::vector<std::shared_ptr<LentReader>> readers_;  ///< Of all the traces. Idle ones have no other owner.
};

}  // namespace weft::tables
