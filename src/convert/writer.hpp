#pragma once

// What every format that weft converts to implements.

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include <weft/stack.hpp>

#include "base/descriptor.hpp"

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
  uint64_t& count(std::string noun, std::string fate) { return counts_[{std::move(noun), std::move(fate)}]; }
  /// Each like "12 events: no CPU is known, so they are on CPU 0".
  std::vector<std::string> lines() const;

 private:
  std::map<std::pair<std::string, std::string>, uint64_t> counts_;
};

/// What a writer works with. All of it outlives the writer.
struct Job {
  Reader& reader;
  Symbolizer& symbolizer;
  Omissions& omissions;
  /// For a format that is one file. It throws Error.
  std::function<void(std::string_view bytes)> write;
  std::string scratch_folder;
  /// For a format that is a folder: an empty one, and its path for messages.
  const Descriptor* folder = nullptr;
  std::string path;
  /// A value as `weft report` words it. The view expires at the next call.
  std::function<std::string_view(const Value&)> word;
  std::function<void(const Warning&)> warn;
  /// For long work that goes by no events: shows progress, and throws if the user has had enough.
  std::function<void()> attend;

  // The selection. The events have been through it already.
  bool is_narrowed = false;
  bool picks_events = false;  ///< Whether it leaves out some of a thread's events at the times that it keeps.
  /// Whether it may keep some of a type's events and leave out others, by their CPU or their values.
  std::function<bool(const EventType&)> thins;
  std::vector<std::string> event_patterns;
  TimeRange range;
  std::vector<int64_t> pids;
  std::optional<uint64_t> call;  ///< Of an instruction trace.
};

/// For a writer that has to know what is to come.
struct Preview {
  /// The names of the events that it is to be given, once, before the writer is given any.
  std::set<std::string> events;
  Callback<Event> see;
  Callback<Loss> lose;
};

/// Takes events and losses in time order. Failures throw Error.
class Writer {
 public:
  virtual ~Writer() = default;

  virtual Preview preview() { return {}; }
  virtual void add(const Event& event) = 0;
  virtual void add(const Loss& loss) = 0;
  /// Returns what it wrote, such as "12 stacks", if that is not the events.
  virtual std::string finish() = 0;
};

std::unique_ptr<Writer> make_tracedat_writer(const Job& job);
std::unique_ptr<Writer> make_ctf_writer(const Job& job);
std::unique_ptr<Writer> make_perfetto_writer(const Job& job);
std::unique_ptr<Writer> make_folded_writer(const Job& job);
std::unique_ptr<Writer> make_callgrind_writer(const Job& job);

}  // namespace weft::convert
