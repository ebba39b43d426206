#pragma once

#include "convert/output_formats.hpp"

namespace weft::cli {

using convert::OutputFormat;

std::vector<std::string> format_names();
/// "tracedat, ctf, ... or champsim"
std::string format_choices();

// These throw UsageError.
const OutputFormat& format_named(std::string_view name);
const OutputFormat& format_for_path(const std::string& path);

}  // namespace weft::cli
