#include "capture/probes/cleanup.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <span>

#include "base/error.hpp"
#include "base/files.hpp"

// The cleanup process is cloned from a recorder that may have threads, so it must not allocate.

namespace weft::capture {
namespace {

struct RaisedSemaphore {
  uint32_t pid;  ///< 0 in an unused entry.
  uint8_t bit;
  uint64_t address;
  ino_t inode;
  char mapping_path[64];  ///< In /proc/PID/map_files.
  char memory_path[32];
};

void lower_semaphore(const RaisedSemaphore& semaphore) {
  // Opened before the check, because it stays with the present program if the process execs.
  const Descriptor memory(::open(semaphore.memory_path, O_RDWR));
  struct stat status{};
  uint8_t byte = 0;
  const auto address = static_cast<off_t>(semaphore.address);
  if (::stat(semaphore.mapping_path, &status) != 0 || status.st_ino != semaphore.inode ||
      ::pread(memory.get(), &byte, 1, address) != 1)
    return;
  byte = static_cast<uint8_t>(byte & ~semaphore.bit);
  [[maybe_unused]] const ssize_t written = ::pwrite(memory.get(), &byte, 1, address);
}

/// Whether the process is stopped, or has a SIGSTOP pending.
bool is_stopped_or_stopping(const char* status_path) {
  char text[4096] = {};
  const Descriptor file(::open(status_path, O_RDONLY));
  if (::read(file.get(), text, sizeof text - 1) <= 0) return false;
  const char* const pending = std::strstr(text, "\nShdPnd:");
  return std::strstr(text, "\nState:\tT") != nullptr ||
         (pending != nullptr &&
          (std::strtoull(pending + std::strlen("\nShdPnd:"), nullptr, 16) >> (SIGSTOP - 1) & 1) != 0);
}

}  // namespace

struct ProbeCleanup::List {
  size_t event_count;
  bool is_uprobe[max_events];
  pid_t held_pid;
  char held_status_path[32];
  size_t semaphore_count;
  RaisedSemaphore semaphores[16'384];
};

bool append_probe_command(int tracefs, const char* file, std::string_view command) {
  // Truncating the file would remove everybody's probes.
  const Descriptor list(::openat(tracefs, file, O_WRONLY | O_APPEND | O_CLOEXEC));
  return list && write_all(list.get(), command);
}

ProbeCleanup::ProbeCleanup(int tracefs, const std::string& group)
    : list_(static_cast<List*>(
          ::mmap(nullptr, sizeof(List), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))) {
  if (list_ == MAP_FAILED) throw errno_error(errno, "cannot set up probes");
  guardian_.emplace("weft-probes", tracefs, [&](int folder) { run(*list_, folder, group.c_str()); });
}

ProbeCleanup::~ProbeCleanup() {
  guardian_.reset();
  ::munmap(list_, sizeof(List));
}

void ProbeCleanup::add_event(bool is_uprobe) { list_->is_uprobe[list_->event_count++] = is_uprobe; }

void ProbeCleanup::set_held_process(pid_t pid) {
  if (pid != 0) {
    std::snprintf(list_->held_status_path, sizeof list_->held_status_path, "%s/status",
                  proc_folder_of(pid).c_str());
  }
  list_->held_pid = pid;
}

void ProbeCleanup::add_semaphore(uint32_t pid, const MapsEntry& mapping, uint64_t address, uint8_t bit) {
  RaisedSemaphore semaphore = {pid, bit, address};
  const std::string folder = proc_folder_of(pid);
  fmt::format("{}/map_files/{:x}-{:x}", folder, mapping.begin, mapping.end)
      .copy(semaphore.mapping_path, sizeof semaphore.mapping_path - 1);
  (folder + "/mem").copy(semaphore.memory_path, sizeof semaphore.memory_path - 1);
  struct stat status{};
  if (::stat(semaphore.mapping_path, &status) != 0) return;
  semaphore.inode = status.st_ino;

  const std::span used(list_->semaphores, list_->semaphore_count);
  auto entry = std::ranges::find_if(
      used, [&](const RaisedSemaphore& other) { return other.pid == pid && other.address == address; });
  if (entry == used.end()) entry = std::ranges::find(used, 0U, &RaisedSemaphore::pid);
  if (entry != used.end()) {
    *entry = semaphore;
  } else if (used.size() < std::size(list_->semaphores)) {
    list_->semaphores[list_->semaphore_count++] = semaphore;
  }
}

void ProbeCleanup::forget_semaphores(uint32_t pid) {
  for (RaisedSemaphore& semaphore : std::span(list_->semaphores, list_->semaphore_count)) {
    if (semaphore.pid == pid) semaphore.pid = 0;
  }
}

void ProbeCleanup::run(const List& list, int tracefs, const char* group) {
  for (const RaisedSemaphore& semaphore : std::span(list.semaphores, list.semaphore_count)) {
    if (semaphore.pid != 0) lower_semaphore(semaphore);
  }
  // A killed recorder's perf events are closed one by one, and until then their probes are busy.
  int tries_left = 6000;
  for (size_t index = 0; index < list.event_count; ++index) {
    char command[96];
    std::snprintf(command, sizeof command, "-:%s/p%zu\n", group, index);
    while (
        !append_probe_command(tracefs, list.is_uprobe[index] ? "uprobe_events" : "kprobe_events", command) &&
        errno == EBUSY && --tries_left > 0)
      ::usleep(10'000);
  }
  // This comes last, when no probe is left that could stop the process again.
  if (list.held_pid != 0 && is_stopped_or_stopping(list.held_status_path)) ::kill(list.held_pid, SIGCONT);
}

}  // namespace weft::capture
