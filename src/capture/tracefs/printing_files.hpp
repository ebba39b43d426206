#pragma once

#include <unordered_set>

#include "capture/tracefs/available_events.hpp"
#include "formats/ctf_writer/trace_writer.hpp"

namespace weft::capture {

/// Stores in a trace what a reader on another machine needs to print kernel events as the kernel does:
///
///   weft/formats/SYSTEM/NAME   an event's format
///   weft/header_page           tracefs's description of a page, which gives the size of a long
///   weft/printk_formats        the kernel's constant strings, by address
///   weft/kallsyms              the symbols that the events refer to
class PrintingFiles {
 public:
  PrintingFiles(const Tracefs& tracefs, ctf_writer::TraceWriter& trace);

  void add_format(const KernelEvent& event);
  void add_address(uint64_t address);
  /// Writes the symbols of the addresses added since the last call. Several sources can share a trace: each
  /// adds to what is there.
  void write_symbols();

 private:
  ctf_writer::TraceWriter& trace_;
  std::unordered_set<uint64_t> addresses_;
  std::vector<uint64_t> unwritten_;
};

/// The fields that the event's message shows as kernel symbols, with %ps and its kin.
std::vector<ftrace::Field> symbol_fields(const ftrace::EventFormat& format);

}  // namespace weft::capture
