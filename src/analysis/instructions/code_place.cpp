#include "analysis/instructions/code_place.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "base/files.hpp"

namespace weft::analysis {
namespace {

constexpr off_t max_source_bytes = 64 << 20;

std::vector<std::string> read_lines(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0 ||
      status.st_size > max_source_bytes)
    return {};
  const std::string text = read_file(path).value_or("");
  std::vector<std::string> lines;
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = std::min(text.find('\n', begin), text.size());
    std::string& line = lines.emplace_back(text.substr(begin, end - begin));
    std::ranges::replace(line, '\t', ' ');
    line.erase(line.find_last_not_of(" \r") + 1).erase(0, line.find_first_not_of(' '));
  }
  return lines;
}

}  // namespace

std::optional<symbols::SourceFrame> SourceFinder::line_at(std::string_view module, std::string_view build_id,
                                                          uint64_t module_address) {
  const auto [place, is_new] = binaries_.try_emplace({std::string(module), std::string(build_id)});
  if (is_new && module.starts_with('/'))
    place->second = symbols::Binary::find(place->first.first, place->first.second);
  if (!place->second) return std::nullopt;
  std::vector<symbols::SourceFrame> frames = place->second->source_at(module_address);
  return frames.empty() || frames[0].line == 0 ? std::nullopt : std::optional(std::move(frames[0]));
}

std::string_view SourceFinder::text_of(const symbols::SourceFrame& line) {
  const auto [place, is_new] = files_.try_emplace(line.file);
  if (is_new) place->second = read_lines(line.file);
  return line.line - 1 < place->second.size() ? place->second[line.line - 1] : std::string_view();
}

}  // namespace weft::analysis
