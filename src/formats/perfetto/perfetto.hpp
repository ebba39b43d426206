#pragma once

// Perfetto's protobuf traces, as Android, Chrome and Perfetto's SDK write them.

#include "model/file_format.hpp"

namespace weft::perfetto {

bool has_signature(const std::string& path);
std::unique_ptr<model::Trace> open(const std::string& path);

/// One beside a CTF trace is most often its conversion, so a folder's are never opened unasked.
constexpr model::FileFormat file_format = {has_signature, [](std::string_view) { return false; }, open};

}  // namespace weft::perfetto
