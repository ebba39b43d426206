#pragma once

// trace-cmd's files, of versions 6 and 7.

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "model/trace.hpp"

namespace weft::tracedat {

/// What a file starts with.
constexpr std::string_view signature = "\x17\x08\x44tracing";

/// Whether the file starts like a trace.dat, as far as it goes. Throws Error if it cannot be read.
bool has_signature(const std::string& path);

/// Throws Error if nothing of the file can be read. Lesser damage becomes warnings.
std::unique_ptr<model::Trace> open(const std::string& path);

/// By name, the files for naming stacks that weft has put in a trace.dat. Throws Error.
std::map<std::string, std::string> read_side_files(const std::string& path);

}  // namespace weft::tracedat
