#include "capture/probes/loader.hpp"

#include <elf.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "base/bytes.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "capture/launch.hpp"

namespace weft::capture {
namespace {

using symbols::ElfFile;

std::string_view segment_bytes(const ElfFile& file, uint32_t type) {
  const auto segment = std::ranges::find(file.segments(), type, &ElfFile::Segment::type);
  if (segment == file.segments().end() || segment->offset > file.bytes().size()) return {};
  return file.bytes().substr(segment->offset, segment->file_size);
}

/// What a command prints; empty if it cannot be run.
std::string output_of(std::vector<std::string> command, std::vector<std::string> environment) {
  int ends[2];
  if (::pipe2(ends, O_CLOEXEC) != 0) throw errno_error(errno, "cannot look for the program's libraries");
  const Descriptor reading(ends[0]);
  Descriptor writing(ends[1]);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, writing.get(), STDOUT_FILENO);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const int code = ::posix_spawn(&child, command[0].c_str(), &actions, nullptr, pointers_to(command).data(),
                                 pointers_to(environment).data());
  ::posix_spawn_file_actions_destroy(&actions);
  if (code != 0) return {};
  writing.reset();
  std::string output = read_all(reading.get()).value_or("");
  TEMP_FAILURE_RETRY(::waitpid(child, nullptr, 0));
  return output;
}

}  // namespace

std::vector<ResolvedLibrary> resolve_libraries(const std::string& program, const std::string& extra) {
  const auto file = ElfFile::open(program);
  std::string_view loader = file ? segment_bytes(*file, PT_INTERP) : "";
  if (loader.empty()) return {};
  // LD_TRACE_LOADED_OBJECTS makes glibc's loader continue past a missing library.
  std::vector<std::string> environment = {"LD_TRACE_LOADED_OBJECTS=1", "LD_PRELOAD=" + extra};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    std::string_view variable = *entry;
    if (take_prefix(variable, "LD_PRELOAD=")) {
      environment[1].append(":").append(variable);
    } else if (!variable.starts_with("LD_DEBUG")) {
      environment.emplace_back(variable);
    }
  }
  // $ORIGIN is the folder of the file itself, and not of a link to it.
  const std::string output = output_of(
      {std::string(take_until(loader, '\0')), "--list", real_path(program).value_or(program)}, environment);

  // Each line is "NAME => PATH (ADDRESS)", or "PATH (ADDRESS)".
  std::vector<ResolvedLibrary> libraries;
  for (std::string_view rest = output; !rest.empty();) {
    std::string_view line = trim(take_until(rest, '\n'));
    if (!line.ends_with(')')) continue;
    line = line.substr(0, line.rfind(" (0x"));
    const size_t arrow = line.find(" => ");
    if (const auto path =
            real_path(std::string(arrow == std::string_view::npos ? line : line.substr(arrow + 4))))
      libraries.push_back({std::string(line.substr(0, arrow)), *path});
  }
  return libraries;
}

std::string_view soname_of(const ElfFile& file) {
  uint64_t strings = 0;
  std::optional<uint64_t> offset;
  for (std::string_view rest = segment_bytes(file, PT_DYNAMIC); rest.size() >= sizeof(Elf64_Dyn);
       rest.remove_prefix(sizeof(Elf64_Dyn))) {
    const auto entry = load<Elf64_Dyn>(rest.data());
    if (entry.d_tag == DT_STRTAB) strings = entry.d_un.d_ptr;
    if (entry.d_tag == DT_SONAME) offset = entry.d_un.d_val;
  }
  std::string_view name = offset ? file.bytes_at(strings + *offset) : "";
  return take_until(name, '\0');
}

}  // namespace weft::capture
