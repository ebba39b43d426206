#include "capture/attach/loaded_modules.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/proc.hpp"
#include "base/whole_number.hpp"

namespace weft::capture {
namespace {

[[noreturn]] void refuse(int code, pid_t pid) {
  if (code == ENOENT || code == ESRCH) {
    throw Error(ESRCH, fmt::format("there is no process {}", pid), {}, "find its id with pgrep or ps");
  }
  throw Error(code, fmt::format("cannot look into process {}", pid),
              "it belongs to another user, or has made itself undumpable",
              "run weft as its user, or with sudo");
}

/// The mapping's own link survives the file's deletion, but only root may follow it.
std::string readable_path(const std::string& folder, std::string_view range, const std::string& name) {
  std::string mapped = fmt::format("{}/map_files/{}", folder, range);
  if (::access(mapped.c_str(), R_OK) == 0) return mapped;
  std::string program = folder + "/exe";
  std::string target(name.size() + 1, '\0');
  target.resize(std::max<ssize_t>(::readlink(program.c_str(), target.data(), target.size()), 0));
  return target == name ? program : folder + "/root" + name;
}

std::string read_maps(const std::string& folder, pid_t pid) {
  std::optional<std::string> maps = read_file(folder + "/maps");
  if (!maps) refuse(errno, pid);
  return std::move(*maps);
}

}  // namespace

size_t hash_mapped_code(pid_t pid) {
  const std::string maps = read_maps(living_folder_of(pid), pid);
  size_t hash = 0;
  for (const MapsEntry& entry : parse_maps(maps)) {
    if (!entry.is_executable || !entry.name.starts_with('/')) continue;
    for (const size_t part : {entry.begin, entry.end, entry.inode, std::hash<std::string_view>()(entry.name)})
      hash = hash * 1'000'003 + part;
  }
  return hash;
}

std::vector<LoadedModule> list_loaded_modules(pid_t pid) {
  const std::string folder = living_folder_of(pid);
  const std::string maps = read_maps(folder, pid);

  std::vector<LoadedModule> modules;
  std::optional<LoadedModule> candidate;
  std::string candidate_range;
  for (const MapsEntry& entry : parse_maps(maps)) {
    if (!entry.name.starts_with('/')) continue;
    const std::string name(entry.name);
    // lld lets several segments start in the file's first page.
    if (entry.offset == 0 && !entry.is_writable && (!candidate || candidate->name != name)) {
      candidate = {name, {}, entry.begin};
      candidate_range = fmt::format("{:x}-{:x}", entry.begin, entry.end);
    }
    if (candidate && candidate->name == name && entry.is_executable && candidate->readable.empty()) {
      candidate->readable = readable_path(folder, candidate_range, name);
      modules.push_back(*candidate);
    }
  }
  return modules;
}

pid_t parse_pid(const std::string& text) {
  const pid_t pid = whole_number<pid_t>(text).value_or(0);
  if (pid <= 0) {
    throw Error(EINVAL, fmt::format("'{}' is not a process id", text), {}, "find one with pgrep or ps");
  }
  return pid;
}

}  // namespace weft::capture
