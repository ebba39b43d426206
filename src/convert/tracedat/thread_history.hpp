#pragma once

#include <unordered_map>

#include "convert/recent_threads.hpp"
#include "formats/tracedat_writer/file_writer.hpp"

namespace weft::convert {

/// A trace.dat gives a thread one name and no process, so this collects its other names and its pid for
/// weft's own section of the file.
class ThreadHistory {
 public:
  explicit ThreadHistory(const Job& job) : omissions_(job.omissions), recent_(job.reader) {}

  [[gnu::always_inline]] void see(const Event& event, int64_t tid) {
    bool& is_noted = recent_.find(event, tid);
    if (!is_noted) [[unlikely]]
      is_noted = note(event, tid);
  }
  void describe(tracedat_writer::Description& description) &&;

 private:
  using Changes = std::vector<tracedat::ThreadNote>;

  /// Records the event's thread name and pid. Returns false if they could not be kept.
  bool note(const Event& event, int64_t tid);

  Omissions& omissions_;
  std::unordered_map<int64_t, Changes> threads_;
  RecentThreads<bool> recent_;
  size_t change_count_ = 0;
};

}  // namespace weft::convert
