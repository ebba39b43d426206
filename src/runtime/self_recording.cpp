#include "runtime/self_recording.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "wire/control.hpp"

namespace weft::runtime {
namespace {

constexpr char own_program[] = "/proc/self/exe";

bool is_own_program(const char* path) {
  struct stat64 own{};
  struct stat64 other{};
  return std::strchr(path, '/') != nullptr && ::stat64(own_program, &own) == 0 &&
         ::stat64(path, &other) == 0 && own.st_dev == other.st_dev && own.st_ino == other.st_ino;
}

__attribute__((noinline)) void execute_recorder(const char* output, char** arguments) {
  char path[PATH_MAX] = {};
  const bool keeps_name = is_own_program(arguments[0]) || ::readlink(own_program, path, sizeof path - 1) < 0;
  const char* const head[] = {"weft", "record", "-o", output, "--", keeps_name ? arguments[0] : path};
  size_t count = 1;
  while (arguments[count] != nullptr) ++count;
  auto* const words = static_cast<char**>(__builtin_alloca(sizeof head + count * sizeof(char*)));
  std::memcpy(words, head, sizeof head);
  std::memcpy(words + sizeof head / sizeof *head, arguments + 1, count * sizeof(char*));
  ::execvp(words[0], words);
  ::dprintf(
      STDERR_FILENO,
      "weft: %s is set, but the weft command cannot be run (%s), so nothing is recorded; put it in PATH\n",
      wire::output_variable, std::strerror(errno));
}

}  // namespace

void restart_under_recorder(char** arguments) {
  const char* const output = ::secure_getenv(wire::output_variable);
  if (output == nullptr || *output == '\0' || ::secure_getenv(wire::recorder_variable) != nullptr) return;
  if (arguments != nullptr && arguments[0] != nullptr) execute_recorder(output, arguments);
}

}  // namespace weft::runtime
