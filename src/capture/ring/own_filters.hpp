#pragma once

#include "wire/seccomp.hpp"

namespace weft::capture {

/// Whether a program that inherits this process's seccomp filters can rely on them. A child tries the calls.
wire::SafeFilters test_own_filters();

}  // namespace weft::capture
