#pragma once

// The files in a trace's folder that are not streams.

#include <map>
#include <string>

#include <weft/error.hpp>

#include "formats/ctf/metadata/metadata.hpp"
#include "model/trace.hpp"

namespace weft::ctf {

/// Reads and parses a trace's metadata, and stores its text in `text`. Throws Error if that fails, or if a
/// newer weft wrote the trace.
Metadata load_metadata(const std::string& folder, std::string& text);
Error unusable_metadata(const std::string& folder, const Error& cause);

/// A file in the `weft` folder; empty if it is missing, or is not the small plain file that it should be.
std::string read_small_side_file(const std::string& folder, std::string_view name);

/// Whether the recording of a weft trace ended properly.
bool is_marked_complete(const std::string& folder);

/// Which kinds of event the recorder may have put in each of a trace's streams.
class SourceList {
 public:
  explicit SourceList(const std::string& folder);
  /// The ids, for the path of a stream. Null if they are not known, or if it may hold losses.
  const std::vector<uint64_t>* find(std::string_view path) const;

 private:
  std::map<std::string, std::vector<uint64_t>, std::less<>> ids_by_source_;
};

/// Gives the kernel events of a weft trace printers, which format their messages as the kernel does.
void attach_printers(model::Trace& trace);

/// Warns of the side files that are damaged. Call it after read_ending() and attach_printers().
void check_side_files(model::Trace& trace);

/// Copies the side file `switches` into the trace's environment, unless the entry is there already.
void read_switch_statement(model::Trace& trace);

/// Reads the side files that say how a recording ended, and warns if it is not complete.
void read_ending(model::Trace& trace, std::string incomplete_warning);

}  // namespace weft::ctf
