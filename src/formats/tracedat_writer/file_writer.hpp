#pragma once

// Writes a trace.dat of version 7, compressed with zstd, in this machine's byte order.

#include <map>

#include "formats/ftrace/event_format.hpp"
#include "formats/tracedat/notes.hpp"
#include "formats/tracedat_writer/cpu_pages.hpp"

namespace weft::tracedat_writer {

/// ftrace's name for a Clock::base. Others become "local", as trace-cmd would print their times as bare
/// counts.
inline std::string ftrace_clock(const std::string& base) {
  if (base == "monotonic") return "mono";
  if (base == "monotonic_raw") return "mono_raw";
  return base == "boot" || base == "tai" || base == "global" || base == "perf" ? base : "local";
}

/// A file's metadata: everything but its records.
struct Description {
  std::vector<const ftrace::EventFormat*> formats;
  std::string kallsyms;
  std::string printk_formats;
  std::string command_lines;
  std::string clock;      ///< As ftrace names it.
  int64_t offset_ns = 0;  ///< Readers add this to the records' times.
  bool is_offset_a_date = false;
  std::string uname;
  tracedat::Notes notes;
};

/// Collects records for each instance and CPU, and then writes the file. Failures throw Error.
class FileWriter {
 public:
  FileWriter(std::string scratch_folder, unsigned long_bytes)
      : long_bytes_(long_bytes), spool_(std::move(scratch_folder)) {
    instances_.try_emplace("");
  }

  /// The pages of one CPU. The top instance has an empty name. The reference is valid as long as the writer.
  CpuPages& pages(std::string_view instance, uint32_t cpu);
  /// Writes the whole file from start to end, so a pipe will do.
  void finish(const Description& description, const Write& write);

 private:
  std::string options(const Description& description, uint64_t first_data_offset) const;

  unsigned long_bytes_;
  uint32_t cpu_count_ = 1;
  std::map<std::string, std::map<uint32_t, CpuPages>> instances_;
  ByteBuffer section_options_;
  /// Declared last, so that its thread stops before the chunk lists in `instances_` are destroyed.
  Spool spool_;
};

/// Whether the id after this format's must stay unused. trace-cmd and KernelShark take it for blktrace's,
/// whatever the file says of it.
inline bool precedes_blktrace(const ftrace::EventFormat& format) {
  return format.system == "ftrace" &&
         (format.name == "user_stack" || format.name == "power" || format.name == "kmem_free");
}

}  // namespace weft::tracedat_writer
