#include "cli/symbol_options.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include "cli/messages.hpp"
#include "present/text/escapes.hpp"

namespace weft::cli {

std::vector<Option> SymbolOptionParser::add_to(std::vector<Option> options) {
  options.push_back({"--symbols", "FOLDER", "Look here first for programs, libraries and debug files",
                     [this](const std::string& folder) {
                       struct stat status{};
                       if (::stat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) {
                         throw UsageError{fmt::format("--symbols takes a folder, which '{}' is not", folder)};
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
