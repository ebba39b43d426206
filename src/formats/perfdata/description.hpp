#pragma once

// What a perf.data says of itself. A file is
//
//   header | ids and attributes | records | a table of features | the features
//
// where perf writes the records' size and the features last. What it writes to a pipe has a header of 16
// bytes, and all the rest as records.

#include <map>

#include "formats/ftrace/event_format.hpp"
#include "formats/perfdata/records.hpp"

namespace weft::perfdata {

constexpr std::string_view signature = "PERFILE2", swapped_signature = "2ELIFREP";
/// What perf calls the kernel, in its mappings and build ids.
constexpr std::string_view kernel_name = "[kernel.kallsyms]";

struct Description {
  /// Reads all that lies outside the records. Throws Error if not even the attributes can be read.
  Description(const File& file, std::vector<Warning>& warnings);

  /// Each returns false if the data makes no sense.
  bool add_feature(uint64_t feature, Bytes bytes);
  bool add_tracing_data(Bytes bytes);
  bool add_build_id(const RawRecord& record);
  bool add_attribute(const RawRecord& record);
  /// Takes the name of an event from an update of it.
  void update_event(const RawRecord& record);

  Attributes attributes;
  uint64_t records_begin = 0, records_end = 0;
  bool is_piped = false;
  bool is_cut = false;     ///< Whether the recording or the copy of it was not finished.
  bool has_parts = false;  ///< Whether more records may be in files beside it, from `perf record --threads`.

  // Each is empty if the file does not say.
  std::string hostname, kernel_release, perf_version, architecture;
  std::optional<int64_t> epoch_ns;
  /// By path. It is empty for a path that had several builds.
  std::map<std::string, std::string, std::less<>> build_ids;

  Machine kernel;  ///< As tracepoints' records need it.
  std::map<uint64_t, std::shared_ptr<const ftrace::EventFormat>> formats;
  std::string printk_formats;

 private:
  void read_attributes(const File& file, uint64_t entry_bytes, uint64_t offset, uint64_t size);
  void read_features(const File& file, Bytes bitmap, std::vector<Warning>& warnings);
  bool add_event_names(Cursor cursor);
};

}  // namespace weft::perfdata
