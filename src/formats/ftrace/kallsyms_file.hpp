#pragma once

// Copies of /proc/kallsyms, for traces that do not have the kernel's symbols.

#include <sys/stat.h>

#include <string>

#include "base/files.hpp"
#include "base/plain_text.hpp"
#include "base/text.hpp"

namespace weft::ftrace {

/// Empty unless `path` is a plain file of a sensible size. Its lines have no blanks around them.
inline std::string read_kallsyms(const std::string& path) {
  constexpr off_t max_bytes = off_t{256} << 20;
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > max_bytes) return {};
  const std::string saved = plain_text(read_file(path).value_or(""));
  std::string table;
  for (std::string_view rest = saved; !rest.empty();) table.append(trim(take_until(rest, '\n'))) += '\n';
  return table;
}

/// One of SymbolOptions::folders can be such a file, or have one.
inline std::string users_kallsyms(const std::string& folder) {
  const std::string table = read_kallsyms(folder);
  return table.empty() ? read_kallsyms(folder + "/kallsyms") : table;
}

}  // namespace weft::ftrace
