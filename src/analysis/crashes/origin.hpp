#pragma once

#include <weft/crash.hpp>

namespace weft::analysis::crashes {

/// As weft::origin().
ValueOrigin find_origin(Reader& reader, const std::string& target, const OriginOptions& options);

}  // namespace weft::analysis::crashes
