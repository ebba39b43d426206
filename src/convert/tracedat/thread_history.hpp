#pragma once

#include <unordered_map>

#include "convert/writer.hpp"
#include "formats/tracedat_writer/file_writer.hpp"

namespace weft::convert {

/// A trace.dat has one name for a thread, and no process. The rest goes in weft's notes.
class ThreadHistory {
 public:
  explicit ThreadHistory(const Job& job);

  void see(const Event& event, int64_t tid) {
    Recent& recent = recent_[static_cast<uint64_t>(tid) % recent_.size()];
    if (recent.tid != tid || recent.settled_trace != event.trace()) compare(event, tid, recent);
  }
  void describe(tracedat_writer::Description& description) &&;

 private:
  using Changes = std::vector<tracedat::ThreadNote>;

  struct Recent {
    int64_t tid = 0;
    Changes* changes = nullptr;
    /// The trace of the thread's latest event, if that trace cannot say anything new of it.
    size_t settled_trace = SIZE_MAX;
  };

  void compare(const Event& event, int64_t tid, Recent& recent);

  Omissions& omissions_;
  std::vector<bool> has_one_name_;  ///< By trace: whether it is trace-cmd's.
  std::unordered_map<int64_t, Changes> threads_;
  std::array<Recent, 256> recent_{};
  size_t change_count_ = 0;
};

}  // namespace weft::convert
