#pragma once

// The interface of an output format.

#include <map>
#include <memory>
#include <optional>
#include <set>

#include <weft/stack.hpp>

#include "convert/file_writer.hpp"
#include "reader/selection.hpp"

namespace weft::convert {

/// Both ends are included.
struct TimeRange {
  int64_t begin_ns = INT64_MIN;
  int64_t end_ns = INT64_MAX;

  bool overlaps(int64_t from_ns, int64_t to_ns) const { return from_ns <= end_ns && to_ns >= begin_ns; }
};

/// What the output could not hold, or holds in another form.
class Omissions {
 public:
  /// The reference lasts, so that a writer can keep it and count quickly.
  uint64_t& count(std::string noun, std::string outcome) {
    return counts_[{std::move(noun), std::move(outcome)}];
  }
  /// Each like "12 events: no CPU is known, so they are on CPU 0".
  std::vector<std::string> lines() const;

 private:
  std::map<std::pair<std::string, std::string>, uint64_t> counts_;
};

/// Where a conversion's output goes. The caller opens it, and gives it its name afterwards.
struct Destination {
  std::string path;  ///< For messages.
  // For a format that is one file.
  FileWriter* file = nullptr;
  std::string scratch_folder;
  /// For a format that is a folder: an empty one.
  const Descriptor* folder = nullptr;
};

/// What a writer works with. All of it outlives the writer. During long work that reads no events, a writer
/// calls reader::BatchHook::call(), so that it can be interrupted.
struct Job : Destination {
  Reader& reader;
  Symbolizer& symbolizer;
  SymbolOptions symbols;  ///< The symbolizer's.
  Omissions& omissions;
  reader::Selection selection;  ///< The reader's. It has been applied to the events already.
  TimeRange range = {selection.begin_ns, selection.end_ns};
  std::optional<uint64_t> call;  ///< The only call to keep, of an instruction trace.

  void write(std::string_view bytes) const { file->write(bytes); }
};

/// For a writer that needs a first pass over some of the events.
struct FirstPass {
  /// The names of those events. They are all given to `see` before the writer gets any event.
  std::set<std::string> events;
  Callback<Event> see;
  Callback<Loss> lose;
};

/// Takes events and losses in time order. Failures throw Error.
class Writer {
 public:
  virtual ~Writer() = default;

  virtual FirstPass first_pass() { return {}; }
  virtual void add(const Event& event) = 0;
  virtual void add(const Loss& loss) = 0;
  /// Returns what it wrote, such as "12 stacks", if that is not the events.
  virtual std::string finish() = 0;
};

std::unique_ptr<Writer> make_tracedat_writer(const Job& job);
std::unique_ptr<Writer> make_ctf_writer(const Job& job);
std::unique_ptr<Writer> make_perfetto_writer(const Job& job);
std::unique_ptr<Writer> make_otlp_writer(const Job& job);
std::unique_ptr<Writer> make_folded_writer(const Job& job);
std::unique_ptr<Writer> make_pprof_writer(const Job& job);
std::unique_ptr<Writer> make_callgrind_writer(const Job& job);
std::unique_ptr<Writer> make_champsim_writer(const Job& job);

}  // namespace weft::convert
