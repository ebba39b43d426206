#pragma once

#include <algorithm>
#include <string_view>

namespace weft::model {

/// What the name of one of the recorder's stream files says.
struct StreamName {
  std::string_view source;  ///< Empty if the recorder gives no such name.
  bool holds_losses = false;
};

inline StreamName parse_stream_name(std::string_view path) {
  const std::string_view whole = path.substr(path.rfind('/') + 1);
  const std::string_view name = whole.substr(0, whole.find_last_not_of("0123456789_") + 1);
  constexpr std::string_view kinds[] = {"_cpu", "_busy", "_late", "_lost"};
  if (name == whole ||
      std::ranges::none_of(kinds, [&](std::string_view kind) { return name.ends_with(kind); }))
    return {};
  return {name.substr(0, name.rfind('_')), name.ends_with("_lost")};
}

}  // namespace weft::model
