#pragma once

// trace-cmd's files, of versions 6 and 7.

#include <memory>
#include <string>
#include <string_view>

#include "model/file_format.hpp"

namespace weft::tracedat {

/// What a file starts with.
constexpr std::string_view signature = "\x17\x08\x44tracing";

/// Whether the file starts like a trace.dat, as far as it goes. Throws Error if it cannot be read.
bool has_signature(const std::string& path);

/// Throws Error if nothing of the file can be read. Lesser damage becomes warnings.
std::unique_ptr<model::Trace> open(const std::string& path);

/// trace-cmd and weft keep the previous recording beside a new one, as NAME.dat.old, which this leaves out.
inline bool has_usual_name(std::string_view path) { return path.ends_with(".dat") || path.ends_with(".DAT"); }

constexpr model::FileFormat file_format = {has_signature, has_usual_name, open};

}  // namespace weft::tracedat
