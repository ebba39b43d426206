#pragma once

// A recording whose path ends in .dat is made as a CTF folder, which survives a crash, and is converted at
// the end.

#include <cstdint>
#include <functional>
#include <string>

namespace weft::cli {

inline bool is_tracedat_path(std::string_view path) { return path.ends_with(".dat"); }

/// Where the trace for that path is while it is being recorded.
inline std::string recording_folder(const std::string& path) {
  return is_tracedat_path(path) ? path + ".part" : path;
}

/// Throws Error unless the path and PATH.old are each absent or a trace.dat.
void check_tracedat_path(const std::string& path);

/// Converts the recording_folder() of the path, and removes it. If the conversion fails, the folder stays,
/// and the Error says so. Returns the file's size. `tell` is given a description of whatever the file cannot
/// hold. Like a recording, it leaves at least half of `reserve_bytes` free on the disk, or of what is free
/// now if that is less.
uint64_t deliver_tracedat(const std::string& path, uint64_t reserve_bytes,
                          const std::function<void(const std::string&)>& tell);

}  // namespace weft::cli
