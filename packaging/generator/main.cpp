// weft_generator FOLDER VERSION: writes the manual pages and the shells' completions.

#include <fmt/core.h>

#include <filesystem>
#include <fstream>

#include "generator/usage.hpp"

int main(int count, char** arguments) try {
  using namespace weft::packaging;
  if (count != 3) throw std::invalid_argument("give a folder and a version");
  const std::filesystem::path folder = arguments[1];
  std::filesystem::create_directories(folder / "man1");
  const auto write = [&](const std::string& name, const std::string& text) {
    if (!(std::ofstream(folder / name) << text << std::flush))
      throw std::runtime_error("cannot write " + name);
  };
  const Usages commands = read_usages();
  write("man1/weft.1", overview_page(commands, arguments[2]));
  for (const CommandUsage& command : commands)
    write(fmt::format("man1/weft-{}.1", command.name), command_page(command, arguments[2]));
  write("weft", bash_completion(commands));
  write("_weft", zsh_completion(commands));
  write("weft.fish", fish_completion(commands));
} catch (const std::exception& error) {
  std::fprintf(stderr, "weft_generator: %s\n", error.what());
  return 1;
}
