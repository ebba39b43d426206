#include "capture/scratch_folder.hpp"

#include <fcntl.h>
#include <ftw.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <tuple>

#include "base/files.hpp"

namespace weft::capture {
namespace {

constexpr std::string_view scratch_prefix = ".weft-scratch-";
/// The lock is on a file, since a network file system shares no lock on a folder with other machines.
constexpr std::string_view scratch_lock_name = "weft-lock";

struct Owner {
  uid_t user;
  gid_t group;
};

std::optional<Owner> sudo_caller() {
  const char* const user = std::getenv("SUDO_UID");
  const char* const group = std::getenv("SUDO_GID");
  if (::geteuid() != 0 || user == nullptr || group == nullptr) return std::nullopt;
  return Owner{static_cast<uid_t>(std::strtoul(user, nullptr, 10)),
               static_cast<gid_t>(std::strtoul(group, nullptr, 10))};
}

std::string lock_path_in(const std::string& folder) { return (folder + '/').append(scratch_lock_name); }

void remove_tree(const std::string& path) {
  const auto remove_entry = [](const char* entry, const struct stat*, int, FTW*) {
    std::remove(entry);
    return 0;
  };
  ::nftw(path.c_str(), remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/// The lock goes last, so that the next run can finish the job if this one is killed.
void remove_scratch(const std::string& folder, Descriptor lock) {
  for (const std::string& name : list_folder(folder)) {
    if (name != scratch_lock_name) remove_tree((folder + '/').append(name));
  }
  ::unlink(lock_path_in(folder).c_str());
  lock.reset();
  ::rmdir(folder.c_str());
}

}  // namespace

void give_to_sudo_caller(const Descriptor& file) {
  // Where the file system refuses, the file stays root's.
  if (const std::optional<Owner> caller = sudo_caller())
    std::ignore = ::fchown(file.get(), caller->user, caller->group);
}

ScratchFolder::ScratchFolder(const std::string& parent) {
  // Until it is locked, another weft may take the new folder for abandoned.
  for (int attempt = 0; attempt < 20; ++attempt) {
    path_ = (parent + '/').append(scratch_prefix) + "XXXXXX";
    if (::mkdtemp(path_.data()) == nullptr) return;
    Descriptor lock(
        ::open(lock_path_in(path_).c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
    if (!lock && errno != ENOENT) {
      const int code = errno;
      ::rmdir(path_.c_str());
      errno = code;
      return;
    }
    // A file system with no locks refuses them to the other weft too, which then leaves the folder alone.
    if (!lock || (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)) continue;
    if (::access(lock_path_in(path_).c_str(), F_OK) != 0) continue;
    give_to_sudo_caller(lock);
    give_to_sudo_caller(Descriptor(::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)));
    lock_ = std::move(lock);
    return;
  }
}

ScratchFolder::~ScratchFolder() {
  if (lock_) remove_scratch(path_, std::move(lock_));
}

void ScratchFolder::remove_abandoned(const std::string& parent) {
  const std::optional<Owner> caller = sudo_caller();
  for (const std::string& name : list_folder(parent)) {
    if (!name.starts_with(scratch_prefix)) continue;
    const std::string path = (parent + '/').append(name);
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) continue;
    if (status.st_uid != ::geteuid() && !(caller && status.st_uid == caller->user)) continue;
    Descriptor lock(::open(lock_path_in(path).c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (!lock) {
      ::rmdir(path.c_str());
    } else if (::flock(lock.get(), LOCK_EX | LOCK_NB) == 0) {
      remove_scratch(path, std::move(lock));
    }
  }
}

}  // namespace weft::capture
