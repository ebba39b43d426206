#include "capture/cgroup.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/proc.hpp"
#include "base/text.hpp"
#include "capture/target.hpp"

namespace weft::capture {
namespace {

struct CgroupMount {
  std::string point;
  bool is_v2;
  std::string options;  ///< For v1, these include the controllers.
  dev_t device;
};

bool has_item(std::string_view comma_list, std::string_view item) {
  while (!comma_list.empty()) {
    if (take_until(comma_list, ',') == item) return true;
  }
  return false;
}

/// In the order in which a relative path is tried.
std::vector<CgroupMount> list_cgroup_mounts() {
  std::vector<CgroupMount> mounts;
  const std::unique_ptr<FILE, int (*)(FILE*)> table(::setmntent("/proc/mounts", "re"), ::endmntent);
  while (const mntent* entry = table ? ::getmntent(table.get()) : nullptr) {
    const std::string_view type = entry->mnt_type;
    struct stat status{};
    if ((type == "cgroup" || type == "cgroup2") && ::stat(entry->mnt_dir, &status) == 0)
      mounts.push_back({entry->mnt_dir, type == "cgroup2", entry->mnt_opts, status.st_dev});
  }
  std::ranges::sort(mounts, {}, [](const CgroupMount& mount) {
    return std::pair(mount.is_v2 ? 0 : has_item(mount.options, "name=systemd") ? 1 : 2, mount.point);
  });
  return mounts;
}

/// A mount's options name its controllers but not its id. That comes from /proc/self/cgroup, which
/// has a line "ID:CONTROLLERS:PATH" for each hierarchy.
void identify_v1_hierarchy(Cgroup& cgroup, const CgroupMount& mount) {
  const std::string listing = read_file("/proc/self/cgroup").value_or("");
  for (std::string_view rest = listing; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    const uint64_t id = leading_number(take_until(line, ':')).value_or(0);
    const std::string_view controllers = take_until(line, ':');
    if (id == 0 || !has_item(mount.options, controllers.substr(0, controllers.find(',')))) continue;
    cgroup.hierarchy_id = static_cast<uint32_t>(id);
  }
}

/// Empty if `path` is not a cgroup's folder.
std::optional<Cgroup> open_cgroup_folder(const std::string& path, const std::vector<CgroupMount>& mounts) {
  struct statfs filesystem{};
  if (::statfs(path.c_str(), &filesystem) != 0 ||
      (filesystem.f_type != CGROUP_SUPER_MAGIC && filesystem.f_type != CGROUP2_SUPER_MAGIC))
    return std::nullopt;
  Descriptor folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  struct stat status{};
  if (!folder || ::fstat(folder.get(), &status) != 0) {
    if (errno == ENOTDIR || errno == ENOENT) return std::nullopt;
    throw errno_error(errno, fmt::format("cannot open the cgroup {}", path), "run weft with sudo");
  }
  Cgroup cgroup = {.folder = std::move(folder), .path = real_path(path).value_or(path), .id = status.st_ino};
  if (filesystem.f_type == CGROUP2_SUPER_MAGIC) return cgroup;
  cgroup.version = 1;
  const auto mount = std::ranges::find(mounts, status.st_dev, &CgroupMount::device);
  if (mount != mounts.end()) identify_v1_hierarchy(cgroup, *mount);
  return cgroup;
}

std::vector<std::string> list_folder_tree(const std::string& top) {
  std::vector<std::string> folders = {top};
  for (size_t index = 0; index < folders.size(); ++index) {
    const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(folders[index].c_str()), ::closedir);
    while (const dirent* entry = folder ? ::readdir(folder.get()) : nullptr) {
      const std::string_view name = entry->d_name;
      if (entry->d_type == DT_DIR && name != "." && name != "..")
        folders.push_back(fmt::format("{}/{}", folders[index], name));
    }
  }
  return folders;
}

/// False if the file cannot be read.
bool append_ids(const std::string& path, std::vector<uint32_t>& ids) {
  const std::optional<std::string> text = read_file(path);
  if (!text) return false;
  for (std::string_view rest = *text; !rest.empty();)
    ids.push_back(static_cast<uint32_t>(leading_number(take_until(rest, '\n')).value_or(0)));
  return true;
}

std::vector<uint32_t> sorted_visible_ids(std::vector<uint32_t> ids) {
  std::erase(ids, 0);
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return ids;
}

/// People know a service by its unit's name and a container by the start of its id, not by the whole path.
std::string suggest_cgroup(const std::string& path, const std::vector<CgroupMount>& mounts) {
  const std::string name = path.substr(path.rfind('/') + 1);
  for (const CgroupMount& mount : mounts) {
    for (const std::string& folder : list_folder_tree(mount.point)) {
      if (!name.empty() && folder != mount.point && folder.find(name, folder.rfind('/')) != std::string::npos)
        return fmt::format("did you mean {}?", folder.substr(mount.point.size() + 1));
    }
  }
  return {};
}

/// As open_hierarchy_of().
auto find_mount_of(const std::vector<CgroupMount>& mounts, std::string_view controller) {
  const auto mount = std::ranges::find_if(mounts, [&](const CgroupMount& candidate) {
    return !candidate.is_v2 && has_item(candidate.options, controller);
  });
  return mount != mounts.end() ? mount : std::ranges::find_if(mounts, &CgroupMount::is_v2);
}

/// The top of a container's view is not the root.
bool is_root_cgroup(const Cgroup& cgroup) {
  const auto has = [&](const char* name) { return ::faccessat(cgroup.folder.get(), name, F_OK, 0) == 0; };
  return cgroup.version == 1 ? has("release_agent") : !has("cgroup.type");
}

}  // namespace

bool Cgroup::exists() const { return ::faccessat(folder.get(), "cgroup.procs", F_OK, 0) == 0; }

std::vector<std::string> Cgroup::list_folders() const {
  // Another cgroup may have taken the path since.
  return exists() ? list_folder_tree(path) : std::vector<std::string>();
}

std::vector<uint32_t> Cgroup::list_processes() const {
  std::vector<uint32_t> pids;
  for (const std::string& member : list_folders()) {
    if (append_ids(member + "/cgroup.procs", pids)) continue;
    // A threaded cgroup lists only threads.
    std::vector<uint32_t> tids;
    append_ids(member + "/cgroup.threads", tids);
    for (const uint32_t tid : tids) pids.push_back(TaskStatus(tid).pid());
  }
  return sorted_visible_ids(std::move(pids));
}

std::vector<uint32_t> Cgroup::list_threads() const {
  std::vector<uint32_t> tids;
  for (const std::string& member : list_folders())
    append_ids(member + (version == 1 ? "/tasks" : "/cgroup.threads"), tids);
  return sorted_visible_ids(std::move(tids));
}

Cgroup open_cgroup(const std::string& path) {
  const std::vector<CgroupMount> mounts = list_cgroup_mounts();
  if (path.starts_with('/')) {
    if (std::optional<Cgroup> cgroup = open_cgroup_folder(path, mounts)) return std::move(*cgroup);
  }
  std::optional<Cgroup> empty;
  for (const CgroupMount& mount : mounts) {
    std::optional<Cgroup> cgroup = open_cgroup_folder(mount.point + "/" + path, mounts);
    if (cgroup && !cgroup->list_threads().empty()) return std::move(*cgroup);
    if (!empty) empty = std::move(cgroup);
  }
  if (empty) return std::move(*empty);

  const std::string problem = fmt::format("there is no cgroup '{}'", path);
  if (mounts.empty()) {
    throw Error(ENOENT, problem, "no cgroup file system is mounted",
                "run weft on the host, or name the processes with -p");
  }
  throw Error(
      ENOENT, problem, suggest_cgroup(path, mounts),
      "/proc/PID/cgroup shows a process's cgroup, and 'systemctl show -p ControlGroup UNIT' a unit's");
}

std::optional<Cgroup> open_hierarchy_of(std::string_view controller) {
  const std::vector<CgroupMount> mounts = list_cgroup_mounts();
  const auto mount = find_mount_of(mounts, controller);
  if (mount == mounts.end() || ::access(mount->point.c_str(), R_OK) != 0) return std::nullopt;
  return open_cgroup_folder(mount->point, mounts);
}

std::string read_cgroup_path(const std::string& proc_folder, std::string_view controller) {
  const std::string listing = read_file(proc_folder + "/cgroup").value_or("");
  for (std::string_view rest = listing; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    take_until(line, ':');
    const std::string_view controllers = take_until(line, ':');
    if (controller.empty() ? controllers.empty() : has_item(controllers, controller))
      return std::string(line);
  }
  return {};
}

std::optional<Cgroup> find_common_perf_cgroup(const std::vector<uint32_t>& tids) {
  const std::vector<CgroupMount> mounts = list_cgroup_mounts();
  const auto mount = find_mount_of(mounts, "perf_event");
  if (mount == mounts.end()) return std::nullopt;

  std::optional<std::string> common;
  for (const uint32_t tid : tids) {
    const std::string path = read_cgroup_path(proc_folder_of(tid), mount->is_v2 ? "" : "perf_event") + '/';
    if (path == "/") continue;
    if (!common) common = path;
    while (!path.starts_with(*common)) common->resize(common->rfind('/', common->size() - 2) + 1);
  }
  std::optional<Cgroup> cgroup = common ? open_cgroup_folder(mount->point + *common, mounts) : std::nullopt;
  if (!cgroup || is_root_cgroup(*cgroup)) return std::nullopt;
  // A mount of only a part of the hierarchy gives the path another meaning.
  const std::vector<uint32_t> inside = cgroup->list_threads();
  const auto is_covered = [&](uint32_t tid) {
    return std::ranges::binary_search(inside, tid) || is_exiting(tid);
  };
  return std::ranges::all_of(tids, is_covered) ? std::move(cgroup) : std::nullopt;
}

}  // namespace weft::capture
