#pragma once

#include <cerrno>
#include <string>

#include <weft/error.hpp>

namespace weft {

/// An error whose cause is the system's wording of `code`.
Error errno_error(int code, std::string problem, std::string remedy = {});

}  // namespace weft
