#pragma once

// The text of tracefs's `trace` file, of `trace-cmd report`, and of Android's atrace and systrace.

#include "model/file_format.hpp"

namespace weft::ftrace_text {

bool has_signature(const std::string& path);
std::unique_ptr<model::Trace> open(const std::string& path);

constexpr model::FileFormat file_format = {has_signature, [](std::string_view) { return false; }, open};

}  // namespace weft::ftrace_text
