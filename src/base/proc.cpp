#include "base/proc.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/syscall.h>

#include <algorithm>
#include <filesystem>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace weft {
namespace {

uint64_t take_number(std::string_view& text, char separator, int base) {
  return leading_number(take_until(text, separator), base).value_or(0);
}

/// An NSpid or NStgid line has an id for each pid namespace, from that of /proc inwards.
std::vector<uint32_t> ids_in(std::string_view line) {
  std::vector<uint32_t> ids;
  while (!line.empty()) ids.push_back(static_cast<uint32_t>(take_number(line, '\t', 10)));
  return ids;
}

size_t own_depth() {
  static const size_t depth = std::max<size_t>(ids_in(TaskStatus::own().text("NSpid")).size(), 1) - 1;
  return depth;
}

/// A kernel without pid namespaces has only the plain line.
uint32_t our_id(std::string_view by_namespace, std::string_view plain) {
  const std::vector<uint32_t> ids = ids_in(by_namespace.empty() ? plain : by_namespace);
  return own_depth() < ids.size() ? ids[own_depth()] : 0;
}

std::vector<uint32_t> list_tasks(const std::string& folder) {
  std::vector<uint32_t> ids;
  for (const std::string& name : list_folder(folder)) {
    auto id = static_cast<uint32_t>(leading_number(name).value_or(0));
    if (id != 0 && own_depth() > 0) id = TaskStatus(fmt::format("{}/{}/status", folder, name)).tid();
    if (id != 0) ids.push_back(id);
  }
  return ids;
}

}  // namespace

std::string proc_folder_of(uint32_t id) {
  if (own_depth() > 0) {
    constexpr int any_thread = O_EXCL;  // PIDFD_THREAD
    Descriptor task(static_cast<int>(::syscall(SYS_pidfd_open, id, any_thread)));
    if (!task) task.reset(static_cast<int>(::syscall(SYS_pidfd_open, id, 0)));
    id = static_cast<uint32_t>(TaskStatus(fmt::format("/proc/self/fdinfo/{}", task.get())).number("Pid"));
  }
  return fmt::format("/proc/{}", id);
}

std::string living_folder_of(uint32_t pid) {
  const auto has_ended = [](const std::string& folder) {
    char first = 0;
    return ::readlink((folder + "/exe").c_str(), &first, 1) < 0 && errno == ENOENT;
  };
  std::string own = proc_folder_of(pid);
  if (!has_ended(own)) return own;
  for (const std::string& name : list_folder(own + "/task")) {
    if (!has_ended("/proc/" + name)) return "/proc/" + name;
  }
  return own;
}

TaskStatus::TaskStatus(const std::string& path) {
  if (const auto text = read_file(path); text && !text->empty()) text_ = "\n" + *text;
}

std::string_view TaskStatus::text(std::string_view name) const {
  const size_t line = text_.find(fmt::format("\n{}:\t", name));
  if (line == std::string::npos) return {};
  std::string_view rest = std::string_view(text_).substr(line + name.size() + 3);
  return take_until(rest, '\n');
}

uint64_t TaskStatus::number(std::string_view name, int base) const {
  return leading_number(text(name), base).value_or(0);
}

uint32_t TaskStatus::tid() const { return our_id(text("NSpid"), text("Pid")); }
uint32_t TaskStatus::pid() const { return our_id(text("NStgid"), text("Tgid")); }

uint32_t TaskStatus::innermost_tid() const {
  const std::vector<uint32_t> ids = ids_in(text("NSpid"));
  return ids.empty() ? tid() : ids.back();
}

TaskStatus TaskStatus::named_by(std::string_view name) const {
  return TaskStatus(fmt::format("/proc/{}/status", number(name)));
}

TaskStatus TaskStatus::first_with_filters(uint64_t count) const {
  const TaskStatus above = parent();
  return above.number("Seccomp") != 0 && above.number("Seccomp_filters") >= count
             ? above.first_with_filters(count)
             : *this;
}

bool TaskStatus::has_own_seccomp_filter() const {
  if (number("Seccomp") == 0) return false;
  // Before Linux 5.9 there is no count, only the mode.
  const uint64_t count = number("Seccomp_filters");
  const TaskStatus ours = own();
  if (number("Seccomp") != ours.number("Seccomp") || count > ours.number("Seccomp_filters")) return true;
  // As many filters need not be the same ones. They are if both have inherited them from one process, or if a
  // container's runtime has started the two lines of processes.
  const TaskStatus their_first = first_with_filters(count), our_first = ours.first_with_filters(count);
  if (their_first.pid() == our_first.pid()) return false;
  std::error_code ignored;
  return their_first.number("PPid") != 0 || our_first.number("PPid") != 0 ||
         !std::filesystem::equivalent(proc_folder_of(pid()) + "/ns/mnt", "/proc/self/ns/mnt", ignored);
}

std::vector<uint32_t> list_processes() { return list_tasks("/proc"); }
std::vector<uint32_t> list_threads(uint32_t pid) { return list_tasks(proc_folder_of(pid) + "/task"); }

std::vector<MapsEntry> parse_maps(std::string_view listing) {
  std::vector<MapsEntry> entries;
  while (!listing.empty()) {
    std::string_view line = take_until(listing, '\n');
    MapsEntry entry = {.begin = take_number(line, '-', 16), .end = take_number(line, ' ', 16)};
    const std::string_view access = take_until(line, ' ');
    const auto allows = [&](char letter) { return access.find(letter) != std::string_view::npos; };
    entry.is_readable = allows('r');
    entry.is_writable = allows('w');
    entry.is_executable = allows('x');
    entry.is_shared = allows('s');
    entry.offset = take_number(line, ' ', 16);
    take_until(line, ' ');
    entry.inode = take_number(line, ' ', 10);
    entry.name = line.substr(std::min(line.find_first_not_of(' '), line.size()));
    entries.push_back(entry);
  }
  return entries;
}

}  // namespace weft
