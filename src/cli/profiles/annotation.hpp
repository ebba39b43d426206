#pragma once

#include "cli/profiles/table.hpp"

namespace weft::cli {

/// A function's source lines and instructions, with their counts.
void put_annotation(Output& output, const ProfileReport& report, const analysis::InstructionProfile& profile,
                    const replay::Code& code, std::string_view function, bool is_json);

}  // namespace weft::cli
