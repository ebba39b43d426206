#include "formats/perfdata/code.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <algorithm>

#include "symbols/code_file.hpp"
#include "symbols/jit_map.hpp"

namespace weft::perfdata {
namespace {

constexpr std::string_view vdso_name = "[vdso]";

/// Empty for memory with no file.
std::string path_of(const MappedFile& file) {
  std::string_view name = file.name;
  if (constexpr std::string_view mark = " (deleted)"; name.ends_with(mark)) name.remove_suffix(mark.size());
  for (const std::string_view anonymous : {"//", "/dev/zero", "/anon_hugepage", "/SYSV"}) {
    if (name.starts_with(anonymous)) return {};
  }
  return std::string(name.starts_with('/') || name == vdso_name ? name : "");
}

bool is_before_end(const Recording& recording, int64_t seconds, int64_t nanoseconds) {
  const timespec end = recording.files[0].modified();
  return std::pair(seconds, nanoseconds) <= std::pair<int64_t, int64_t>(end.tv_sec, end.tv_nsec);
}

/// Null unless the file at the path is the very one that was mapped, and has not been written since.
std::unique_ptr<symbols::ElfFile> open_unchanged(const Recording& recording, const MappedFile& mapped) {
  std::unique_ptr<symbols::ElfFile> file = mapped.inode != 0 ? symbols::ElfFile::open(mapped.name) : nullptr;
  struct stat status{};
  if (!file || ::fstat(file->descriptor(), &status) != 0 || status.st_ino != mapped.inode) return nullptr;
  // Any later `perf record` links the file into its cache, which counts as a change of its status.
  const timespec changed = status.st_nlink > 1 ? status.st_mtim : status.st_ctim;
  if (!is_before_end(recording, changed.tv_sec, changed.tv_nsec)) return nullptr;
  // A new file often gets the inode of the one that it replaces, but not its generation.
  long generation = 0;
  const bool is_reused = mapped.generation != 0 &&
                         ::ioctl(file->descriptor(), FS_IOC_GETVERSION, &generation) == 0 &&
                         static_cast<uint32_t>(generation) != mapped.generation;
  return is_reused ? nullptr : std::move(file);
}

std::string identity_of(const Recording& recording, const MappedCode& code) {
  const MappedFile& file = *code.file;
  if (!file.build_id.empty()) return file.build_id;
  const auto& build_ids = recording.description.build_ids;
  if (const auto found = build_ids.find(file.name); found != build_ids.end() && !found->second.empty())
    return found->second;
  const auto same = file.name != vdso_name          ? open_unchanged(recording, file)
                    : is_of_this_machine(recording) ? symbols::open_vdso()
                                                    : nullptr;
  return same ? same->identity() : "";
}

class PerfCode final : public model::CodeSource {
 public:
  explicit PerfCode(const Recording& recording) : recording_(recording) {}

  void search_in(const std::vector<std::string>& folders) override { recording_.add_symbol_folders(folders); }

  std::vector<model::Mapping> read_mappings() override {
    return std::exchange(has_read_mappings_, true) ? std::vector<model::Mapping>()
                                                   : user_mappings(recording_);
  }

  std::vector<std::string> read_kernel_symbols() override {
    if (std::exchange(has_read_symbols_, true) || !recording_.has_kernel_addresses) return {};
    return {find_kernel_symbols(recording_)};
  }

  std::vector<uint64_t> jit_processes() const override {
    std::set<uint64_t> pids;
    for (const MappedCode& code : recording_.processes.mappings) pids.insert(code.pid);
    std::erase_if(pids, [&](uint64_t pid) { return jit_map(pid).empty(); });
    return {pids.begin(), pids.end()};
  }

  std::string jit_map(uint64_t pid) const override {
    const std::string name = fmt::format("perf-{}.map", pid);
    std::string text = symbols::read_jit_map(recording_.folder() + name);
    if (!text.empty()) return text;
    // One that was made after the recording is of a later process with the same id.
    const std::string usual = "/tmp/" + name;
    struct statx status{};
    if (::statx(AT_FDCWD, usual.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BTIME | STATX_MTIME, &status) != 0)
      return {};
    const statx_timestamp made = (status.stx_mask & STATX_BTIME) != 0 ? status.stx_btime : status.stx_mtime;
    const bool is_its_own =
        is_before_end(recording_, made.tv_sec, made.tv_nsec) && is_of_this_machine(recording_);
    return is_its_own ? symbols::read_jit_map(usual) : "";
  }

 private:
  const Recording& recording_;
  bool has_read_mappings_ = false, has_read_symbols_ = false;
};

}  // namespace

std::vector<model::Mapping> user_mappings(const Recording& recording) {
  std::unordered_map<const MappedFile*, std::string> identities;
  std::vector<model::Mapping> mappings;
  for (const MappedCode& code : recording.processes.mappings) {
    model::Mapping& mapping =
        mappings.emplace_back(model::Mapping{code.since_ns, code.pid, code.begin, code.end, code.offset});
    if (code.file != nullptr) mapping.path = path_of(*code.file);
    if (mapping.path.empty()) continue;
    if (mapping.path == vdso_name) {
      mapping.offset = 0;
      // A 32-bit process on a 64-bit kernel has another image, under the same name.
      if (code.begin <= UINT32_MAX && !recording.description.architecture.ends_with("86")) continue;
    }
    const auto [entry, is_new] = identities.try_emplace(code.file);
    if (is_new) entry->second = identity_of(recording, code);
    mapping.identity = entry->second;
  }
  return mappings;
}

bool is_of_this_machine(const Recording& recording) {
  const Description& description = recording.description;
  utsname own{};
  if (!description.hostname.empty())
    return ::uname(&own) == 0 && description.hostname == own.nodename &&
           description.kernel_release == own.release;
  // An unfinished file does not say, but its programs can show it.
  constexpr size_t enough = 32;
  const std::span mappings = recording.processes.mappings;
  return std::ranges::any_of(mappings.first(std::min(mappings.size(), enough)), [&](const MappedCode& code) {
    return code.file != nullptr && open_unchanged(recording, *code.file);
  });
}

std::unique_ptr<model::CodeSource> open_code(const Recording& recording) {
  return std::make_unique<PerfCode>(recording);
}

}  // namespace weft::perfdata
