#include "cli/symbol_options.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/descriptor.hpp"
#include "base/plain_text.hpp"
#include "base/text.hpp"
#include "cli/messages.hpp"
#include "present/text/escapes.hpp"

namespace weft::cli {
namespace {

/// Its lines are like "ffffffff81000000 T _text".
bool is_kallsyms(const std::string& path, const struct stat& status) {
  if (!S_ISREG(status.st_mode)) return false;
  std::string start(128, '\0');
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  start.resize(std::max<ssize_t>(::read(file.get(), start.data(), start.size()), 0));
  const std::string text = plain_text(start);
  std::string_view line = trim(text);
  return leading_number(take_until(line, ' '), 16) && take_until(line, ' ').size() == 1;
}

}  // namespace

std::vector<Option> SymbolOptionParser::add_to(std::vector<Option> options) {
  options.push_back(
      {"--symbols", "FOLDER", "Look here first for programs, libraries, debug files and kallsyms",
       [this](const std::string& folder) {
         struct stat status{};
         if (::stat(folder.c_str(), &status) != 0 ||
             !(S_ISDIR(status.st_mode) || is_kallsyms(folder, status))) {
           throw UsageError{fmt::format(
               "--symbols takes a folder or a copy of /proc/kallsyms, which '{}' is not", folder)};
         }
         options_.folders.push_back(folder);
       }});
  options.push_back(
      flag("--lines", "Give each frame its file and line, and show inlined functions", options_.wants_lines));
  return options;
}

SymbolOptions SymbolOptionParser::result() const {
  SymbolOptions options = options_;
  options.on_warning = [](const Warning& warning) {
    print_warning(present::escaped(present::put_plain, fmt::format("{}: {}", warning.path, warning.message)));
  };
  return options;
}

}  // namespace weft::cli
