#pragma once

#include "present/profiles/table.hpp"

namespace weft::present {

/// A function's source lines and instructions, with their counts.
void put_annotation(Output& output, const ProfileReport& report, const analysis::InstructionProfile& profile,
                    const replay::Code& code, std::string_view function, bool is_json);

}  // namespace weft::present
