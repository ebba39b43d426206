#include "runtime/user_events_file.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "runtime/system.hpp"

namespace weft::runtime {
namespace {

constexpr char file_name[] = "/user_events_data";
constexpr size_t max_line_bytes = 1024;

/// Below 1,024 even where more are allowed, as the kernel sizes the descriptor table by the highest number.
int high_number() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return 0;
  const int top = static_cast<int>(std::min<rlim_t>(limit.rlim_cur, 1024));
  return top - top / 8;
}

/// Writes the path that user_events_data has under a mount, given as a line of /proc/self/mounts.
bool mount_point_in(const char* line, char* path) {
  const char* from = std::strchr(line, ' ');
  const char* const end = from != nullptr ? std::strchr(++from, ' ') : nullptr;
  if (end == nullptr || std::strncmp(end, " tracefs ", std::strlen(" tracefs ")) != 0) return false;
  while (from < end) {
    if (*from == '\\' && end - from > 3) {
      *path++ = static_cast<char>((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
      from += 4;
    } else {
      *path++ = *from++;
    }
  }
  *path = '\0';
  return true;
}

bool ends_with(const char* text, const char* ending) {
  const size_t length = std::strlen(text);
  return length >= std::strlen(ending) && std::strcmp(text + length - std::strlen(ending), ending) == 0;
}

}  // namespace

bool UserEventsFile::open() {
  if (open_at("/sys/kernel/tracing/user_events_data")) return true;
  // Reading the mounts would double what the runtime adds to a program's start. So it is done only if the
  // kernel has user events and tracefs may be mounted elsewhere.
  if (errno == EACCES || ::access("/proc/sys/kernel/user_events_max", F_OK) != 0) return false;
  return open_in_mounts();
}

bool UserEventsFile::open_in_mounts() {
  const Descriptor mounts(::syscall(SYS_openat, AT_FDCWD, "/proc/self/mounts", O_RDONLY | O_CLOEXEC));
  char block[2048];
  char line[max_line_bytes + 1];
  size_t length = 0;
  for (long count = 0; mounts && (count = ::syscall(SYS_read, mounts.get(), block, sizeof block)) > 0;) {
    for (const char* letter = block; letter != block + count; ++letter) {
      if (*letter != '\n') {
        if (length < max_line_bytes) line[length++] = *letter;
        continue;
      }
      line[length] = '\0';
      length = 0;
      char path[max_line_bytes + sizeof file_name];
      if (!mount_point_in(line, path)) continue;
      // A container may have been given that one file.
      if (!ends_with(path, file_name)) std::memcpy(path + std::strlen(path), file_name, sizeof file_name);
      if (open_at(path)) return true;
    }
  }
  return false;
}

bool UserEventsFile::open_at(const char* path) {
  const Descriptor low(::syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC));
  struct stat64 status{};
  if (!low || ::fstat64(low.get(), &status) != 0) return false;
  // The previous number is used again, if there was one. Otherwise this could take the number that another
  // module's runtime lost, which would then mistake the descriptor for its own.
  const long high = ::syscall(SYS_fcntl, low.get(), F_DUPFD_CLOEXEC, number_ >= 0 ? number_ : high_number());
  if (high < 0) return false;
  device_ = status.st_dev;
  inode_ = status.st_ino;
  number_ = static_cast<int>(high);
  return true;
}

bool UserEventsFile::is_still_ours() const {
  struct stat64 status;
#if defined(SYS_fstat64)
  const long outcome = ::syscall(SYS_fstat64, number_, &status);
#else
  const long outcome = ::syscall(SYS_fstat, number_, &status);
#endif
  return outcome == 0 && status.st_dev == device_ && status.st_ino == inode_;
}

void UserEventsFile::close() {
  if (is_still_ours()) ::syscall(SYS_close, number_);
  number_ = -1;
}

}  // namespace weft::runtime
