#include "convert/writer.hpp"

#include "base/units.hpp"

namespace weft::convert {

std::vector<std::string> Omissions::lines() const {
  std::vector<std::string> lines;
  for (const auto& [what, count] : counts_) {
    if (count != 0) lines.push_back(format_count_of(count, what.first) + ": " + what.second);
  }
  return lines;
}

}  // namespace weft::convert
