#pragma once

#include <weft/crash.hpp>

#include "present/text/json.hpp"

namespace weft::present {

/// An object. docs/crashes.md describes both.
void write_crash(JsonWriter& json, const Crash& crash);
void put_json_origin(Output& output, const ValueOrigin& origin);

}  // namespace weft::present
