#pragma once

// The Trace Event Format of Chrome and many other tools, and V8's .cpuprofile.

#include "model/file_format.hpp"

namespace weft::chrome_json {

bool has_signature(const std::string& path);
std::unique_ptr<model::Trace> open(const std::string& path);

constexpr model::FileFormat file_format = {has_signature, [](std::string_view) { return false; }, open};

}  // namespace weft::chrome_json
