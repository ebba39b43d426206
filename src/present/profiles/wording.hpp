#pragma once

#include "analysis/instructions/profile.hpp"

namespace weft::present {

/// What every form of a profile says of the whole.
struct ProfileReport {
  /// Of stacks.
  explicit ProfileReport(const analysis::Profile& profile);
  ProfileReport(const analysis::InstructionProfile& profile, size_t calls);

  std::string heading;       ///< "1.20 s on the CPU, in 1,200 samples"; fit for a terminal.
  std::string json_members;  ///< Without the braces.
};

/// "43.0 ms" or "1,200".
std::string format_weight(const analysis::Profile& profile, uint64_t weight);
double percent_of(const analysis::Profile& profile, uint64_t weight);
/// What Counts::calls counts: "call", "sample", "wait" or "event".
std::string_view counted_noun(const analysis::Profile& profile);
/// False where each event counts 1, so that their number would repeat the total.
bool is_weighted(const analysis::Profile& profile);

// These are not escaped.

/// "shop.cpp:12, shop", or as much of it as is known.
std::string describe_source(const analysis::Profile::Function& function);
/// Without parameters and template arguments.
std::string short_name(const analysis::Profile::Function& function);

}  // namespace weft::present
