#include "cli/browser.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>

#include <csignal>
#include <cstdlib>

#include "base/error.hpp"
#include "base/files.hpp"

namespace weft::cli {
namespace {

std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// The first of the commands in $BROWSER, which has colons between them. The path goes where it has %s, or
/// last.
std::vector<std::string> browser_command(const std::string& path) {
  const std::string_view command = variable("BROWSER").substr(0, variable("BROWSER").find(':'));
  std::vector<std::string> words;
  bool has_path = false;
  for (size_t start = 0; (start = command.find_first_not_of(' ', start)) != std::string_view::npos;) {
    std::string& word = words.emplace_back(command.substr(start, command.find(' ', start) - start));
    start += word.size();
    if (const size_t place = word.find("%s"); place != std::string::npos) {
      word.replace(place, 2, path);
      has_path = true;
    }
  }
  if (words.empty() && !(variable("DISPLAY").empty() && variable("WAYLAND_DISPLAY").empty()))
    words = {"xdg-open"};
  if (!words.empty() && !has_path) words.push_back(path);
  return words;
}

}  // namespace

bool open_in_browser(const std::string& path) {
  std::vector<std::string> words = browser_command(absolute_path(path));
  if (words.empty()) return false;
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  // The browser outlives the command, so it gets neither its terminal nor its pipes.
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    ::posix_spawn_file_actions_addopen(&actions, descriptor, "/dev/null", O_RDWR, 0);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t ignored_here;
  ::sigemptyset(&ignored_here);
  ::sigaddset(&ignored_here, SIGPIPE);
  ::posix_spawnattr_setsigdefault(&attributes, &ignored_here);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
  const int code = ::posix_spawnp(nullptr, arguments[0], &actions, &attributes, arguments.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (code != 0)
    throw errno_error(code, fmt::format("cannot start '{}'", words[0]),
                      "open the page yourself, or set BROWSER");
  return true;
}

}  // namespace weft::cli
