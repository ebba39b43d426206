#include "capture/tracefs/tracefs.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/mount.h>
#include <mntent.h>
#include <sys/syscall.h>

#include <cstring>
#include <memory>

#include "base/files.hpp"

namespace weft::capture {
namespace {

/// Both the remount and the chown are needed. Events that are made later, such as probes, belong to the
/// mount's owner; but on older kernels, such as Debian 12's, a remount changes only the top folder. `point`
/// is empty if tracefs is not mounted.
std::string access_remedy(const std::string& point) {
  return fmt::format(
      "run weft with sudo, or give yourself tracefs with '{0}sudo mount -o remount,rw,uid=$(id -u) {1} && "
      "sudo chown -R $(id -u) {1}'",
      point.empty() ? "sudo mount -t tracefs tracefs /sys/kernel/tracing && " : "",
      point.empty() ? "/sys/kernel/tracing" : point);
}

/// A mount that lives only as long as its descriptors, and is in nobody's mount namespace.
Descriptor mount_detached() {
  // glibc has functions for these calls only since 2.36.
  const Descriptor context(static_cast<int>(::syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC)));
  if (!context || ::syscall(SYS_fsconfig, context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0)
    return {};
  return Descriptor(static_cast<int>(::syscall(SYS_fsmount, context.get(), FSMOUNT_CLOEXEC, 0)));
}

/// 0, or the errno of the refusal.
int check_access(const TracefsFolder& top, TracefsUse use) {
  if (top.descriptor() < 0 || !top.open("available_events", O_RDONLY)) return errno;
  if (use == TracefsUse::list) return 0;
  return ::faccessat(top.descriptor(), "instances", W_OK | X_OK, AT_EACCESS) == 0 ? 0 : errno;
}

}  // namespace

Descriptor TracefsFolder::open(const std::string& path, int flags) const {
  return Descriptor(::openat(folder_.get(), path.c_str(), flags | O_CLOEXEC));
}

bool TracefsFolder::has(const std::string& path) const { return static_cast<bool>(open(path, O_PATH)); }

std::optional<std::string> TracefsFolder::read(const std::string& path) const {
  const Descriptor file = open(path, O_RDONLY);
  return file ? read_all(file.get()) : std::nullopt;
}

bool TracefsFolder::write(const std::string& path, std::string_view text) const {
  const Descriptor file = open(path, O_WRONLY | O_TRUNC);
  return file && write_all(file.get(), text);
}

std::vector<std::string> TracefsFolder::subfolders(const std::string& path) const {
  std::vector<std::string> names;
  Descriptor file = open(path, O_RDONLY | O_DIRECTORY);
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(file ? ::fdopendir(file.get()) : nullptr, ::closedir);
  if (!folder) return names;
  file.release();
  while (const dirent* entry = ::readdir(folder.get())) {
    if (entry->d_type == DT_DIR && entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  return names;
}

std::vector<std::string> tracefs_mount_points() {
  std::vector<std::string> points;
  const std::unique_ptr<FILE, int (*)(FILE*)> table(::setmntent("/proc/mounts", "re"), ::endmntent);
  if (!table) return {"/sys/kernel/tracing"};
  while (const mntent* entry = ::getmntent(table.get())) {
    if (std::string_view(entry->mnt_type) == "tracefs") points.emplace_back(entry->mnt_dir);
  }
  return points;
}

Tracefs open_tracefs(TracefsUse use) {
  const std::string problem =
      use == TracefsUse::list ? "cannot list kernel events" : "cannot record kernel events";
  std::string refusal;
  std::string refused_point;
  for (const std::string& point : tracefs_mount_points()) {
    TracefsFolder top{Descriptor(::open(point.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC))};
    const int code = check_access(top, use);
    if (code == 0) return {std::move(top), point};
    // The other failures are those of a single file or instance that is bind-mounted.
    if (refusal.empty() && (code == EACCES || code == EPERM || code == EROFS)) {
      refused_point = point;
      refusal = code == EROFS ? fmt::format("tracefs, at {}, is mounted read-only", point)
                              : fmt::format("this user has no permission to use tracefs, at {}", point);
    }
  }

  TracefsFolder top(mount_detached());
  const int code = check_access(top, use);
  if (code == 0) return {std::move(top), {}};
  if (code == ENODEV) {
    throw Error(code, problem, "this kernel has no tracefs", "use a kernel that is built with CONFIG_FTRACE");
  }
  if (top.descriptor() >= 0 && code == EPERM) {
    throw Error(code, problem, "the kernel refuses permission to use tracefs, as it does in lockdown",
                "see /sys/kernel/security/lockdown; 'confidentiality' forbids tracing");
  }
  if (refusal.empty()) {
    refusal = code == EPERM
                  ? "tracefs is not mounted, and this user has no permission to mount it"
                  : fmt::format("tracefs is not mounted, and mounting it failed: {}", std::strerror(code));
  }
  throw Error(EACCES, problem, refusal,
              ::geteuid() == 0
                  ? "in a container, add CAP_SYS_ADMIN or bind-mount /sys/kernel/tracing writable"
                  : access_remedy(refused_point));
}

}  // namespace weft::capture
