#pragma once

// What a trace.dat file says besides its events, and where those are.

#include <optional>
#include <vector>

#include "formats/ftrace/event_format.hpp"
#include "formats/ftrace/page.hpp"
#include "formats/tracedat/compression.hpp"
#include "formats/tracedat/notes.hpp"
#include "formats/tracedat/time_correction.hpp"

namespace weft::tracedat {

/// Version 7's options and sections share these numbers; version 6 has the options below 15.
enum class Id : uint16_t {
  options = 0,  ///< As an option, the last of its list.
  date = 1,
  cpu_statistics = 2,
  buffer = 3,
  trace_clock = 4,
  uname = 5,
  offset = 7,
  cpu_count = 8,
  recorder_version = 9,
  time_shift = 12,
  tsc_to_nanoseconds = 14,
  strings = 15,
  header_info = 16,
  ftrace_formats = 17,
  event_formats = 18,
  kallsyms = 19,
  printk_formats = 20,
  command_lines = 21,
  latency_text = 22,
  last_boot = 24,
  notes = 0xf7,  ///< weft's own section.
};

/// A range of the file.
struct Extent {
  uint64_t offset = 0;
  uint64_t size = 0;
  bool is_compressed = false;
};

struct CpuData {
  uint32_t cpu;
  Extent extent;
};

/// One tracefs instance's events.
struct Buffer {
  std::string name;
  std::string clock;
  uint32_t page_bytes = 0;
  std::vector<CpuData> cpus;
};

struct Contents {
  int version = 0;
  /// The kernel's. Until the header_page is read, the size of a long is user space's.
  ftrace::PageLayout page;
  Compression compression = Compression::none;
  std::vector<ftrace::EventFormat> formats;
  /// Each has a 32-bit size and then text, which is loaded on first use.
  Extent kallsyms, printk_formats;
  std::string command_lines;
  std::vector<Buffer> buffers;

  TimeCorrection time;
  bool has_date = false;
  bool has_latency_text = false;
  bool is_of_earlier_boot = false;  ///< Extracted from a buffer that outlived a reboot.
  std::string clock;                ///< The top instance's.
  std::string uname;
  std::string recorder_version;
  std::string cpu_statistics;
  std::optional<Notes> notes;

  std::vector<Damage> damage;
  uint64_t description_bytes = 0;
  uint64_t field_count = 0;

  /// Runs `read`, and notes any Damage that it throws. Returns whether there was none.
  bool attempt(auto&& read) {
    try {
      read();
      return true;
    } catch (Damage& found) {
      note(std::move(found));
      return false;
    }
  }
  void note(Damage found);
};

/// Throws Error if this is no trace.dat of a known version, and Damage if its first bytes are not all there.
Contents read_contents(const File& file);

/// A cursor on an extent's bytes, decompressed if need be. Throws Damage.
Cursor open_extent(const File& file, ftrace::Machine machine, Compression compression, Extent extent,
                   const char* what);

// The parts that both versions have. They throw Damage.
void read_header_info(Cursor& cursor, Contents& contents);
void read_ftrace_formats(Cursor& cursor, Contents& contents);
void read_event_formats(Cursor& cursor, Contents& contents);
/// For any option but those that say where something is. Unknown ones are skipped.
void read_option(Id id, Cursor option, Contents& contents);
/// The one in brackets, in the text of tracefs's trace_clock.
std::string chosen_clock(std::string_view text);
void check_page_size(const Cursor& cursor, uint32_t page_bytes);

/// Each takes the cursor after the page size.
void read_version6(const File& file, Cursor& cursor, Contents& contents);
void read_version7(const File& file, Cursor& cursor, Contents& contents);

/// Works out the CPUs of version 7 data sections whose table is lost. `sections` are in file order.
void recover_buffers(const File& file, const std::vector<Extent>& sections, Contents& contents);

}  // namespace weft::tracedat
