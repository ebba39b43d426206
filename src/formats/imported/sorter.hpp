#pragma once

#include <functional>
#include <vector>

#include "base/byte_buffer.hpp"
#include "formats/imported/spool.hpp"

namespace weft::imported {

/// Sorts any number of records in a bounded memory: each few MiB are sorted and spooled as a run, and the
/// runs are merged at the end. Failures throw Error.
class Sorter {
 public:
  /// Records are ordered by time, then by `tie`, and then as they were added. Returns the buffer to which the
  /// caller appends this record's bytes, before any other call.
  ByteBuffer& add(int64_t time_ns, int64_t tie) {
    if (records_.size() + entries_.size() * sizeof(Entry) >= run_bytes) write_run();
    entries_.push_back({time_ns, tie, static_cast<uint32_t>(records_.size())});
    return records_;
  }

  /// Gives every record, in order, and leaves the sorter empty.
  void drain(const std::function<void(int64_t time_ns, std::string_view record)>& take);

 private:
  static constexpr size_t run_bytes = size_t{4} << 20;

  struct Entry {
    int64_t time_ns, tie;
    uint32_t offset, size = 0;
  };

  void sort_entries();
  void write_run();

  ByteBuffer records_;
  std::vector<Entry> entries_, merged_;
  Spool runs_;
  std::vector<uint64_t> run_ends_;
};

}  // namespace weft::imported
