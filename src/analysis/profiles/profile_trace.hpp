#pragma once

#include <weft/profile.hpp>

#include "reader/selection.hpp"

namespace weft::analysis {

/// Whether the options or the selection rule out a profile of instructions.
bool chooses_stacks(const ProfileOptions& options, const reader::Selection& selection);

/// As weft::profile(), but it reads with this very reader, and changes its selection.
Profile profile_trace(Reader& reader, const ProfileOptions& options);

}  // namespace weft::analysis
