#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"

namespace weft {

/// The whole of a file, including one in /proc or /sys that states no size. On failure errno says why.
std::optional<std::string> read_file(const std::string& path);
/// The same, for what is left of an open file.
std::optional<std::string> read_all(int descriptor);

/// Writes all of `bytes`, resuming after signals and short writes. On failure errno says why.
[[nodiscard]] bool write_all(int descriptor, std::string_view bytes);

/// `path` as seen from the current folder, with nothing resolved.
std::string absolute_path(const std::string& path);
/// The same with every link resolved, if the file exists.
std::optional<std::string> real_path(const std::string& path);
/// Whether both exist, and `path` is `top` or lies in it.
bool is_at_or_below(const std::string& path, const std::string& top);

/// The names in a folder, sorted, without "." and "..". Empty if it cannot be read.
std::vector<std::string> list_folder(const std::string& path);
std::vector<std::string> list_folder(const Descriptor& folder);

}  // namespace weft
