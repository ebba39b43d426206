#pragma once

#include "formats/perfdata/decompressor.hpp"
#include "formats/perfdata/losses.hpp"
#include "formats/perfdata/recording.hpp"

namespace weft::perfdata {

/// Reads through the records once, and fills in a Recording.
class Scanner {
 public:
  explicit Scanner(Recording& recording)
      : recording_(recording), description_(recording.description), attributes_(description_.attributes) {}

  /// Reads a range of one of the recording's files, and what is compressed in it. Throws Error if there is no
  /// room for that.
  void scan(size_t file, uint64_t begin, uint64_t end);
  void finish();

 private:
  const File& file() const { return recording_.files[file_]; }
  void walk(size_t file, uint64_t begin, uint64_t end);
  /// A record's worth, or what is left. The view expires at the next call.
  Bytes bytes_at(uint64_t offset);
  /// Where records make sense again.
  uint64_t skip_damage();
  void note_damage(std::string message);

  /// Returns how many bytes follow the record that its size does not count.
  uint64_t add_tool_record(const RawRecord& record);
  bool add_kernel_record(RawRecord record);
  bool add_sample(const RawRecord& record);
  void add_counters(const Sample& sample);
  void add_event(const Origin& origin, uint16_t size);
  void end_chunk();
  void report_skipped();

  Recording& recording_;
  Description& description_;
  const Attributes& attributes_;

  size_t file_ = 0;
  uint64_t offset_ = 0, end_ = 0;
  std::vector<std::byte> window_;
  uint64_t window_offset_ = 0, window_size_ = 0;
  std::optional<Decompressor> decompressor_;
  bool may_decompress_ = false;
  size_t damage_count_ = 0;

  Chunk chunk_;
  int64_t previous_ns_ = 0;
  struct Total {
    uint64_t value = 0;
    size_t chunk = SIZE_MAX;  ///< The last one that had it.
  };
  std::map<std::pair<uint64_t, uint32_t>, Total> totals_;
  LossFinder losses_;
  bool is_cut_ = false;
  std::map<uint32_t, uint64_t> skipped_;  ///< By type.
  uint64_t malformed_count_ = 0, untimely_count_ = 0, foreign_stack_count_ = 0;
};

}  // namespace weft::perfdata
