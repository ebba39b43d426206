#include "capture/stacks/code_file.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/proc.hpp"

namespace weft::capture {
namespace {

using symbols::ElfFile;

constexpr std::string_view deleted_mark = " (deleted)";

Mapping mapping_of(const MapsEntry& entry) {
  return {.begin = entry.begin,
          .end = entry.end,
          .offset = entry.offset,
          .path = mapping_path(entry.name),
          .inode = entry.inode};
}

bool is_still_mapped(uint32_t pid, const Mapping& mapping) {
  return std::ranges::any_of(read_mappings(pid), [&](const Mapping& now) {
    return now.begin == mapping.begin && now.end == mapping.end && now.inode == mapping.inode;
  });
}

std::unique_ptr<ElfFile> open_mapped_file(uint32_t pid, const Mapping& mapping) {
  if (mapping.path == "[vdso]") return mapping.begin > UINT32_MAX ? symbols::open_vdso() : nullptr;
  // The process may have gone, or have another file at the address or the path by now.
  const std::string folder = living_folder_of(pid);
  const std::string by_address = fmt::format("{}/map_files/{:x}-{:x}", folder, mapping.begin, mapping.end);
  for (const std::string& path :
       {by_address, folder + "/root" + mapping.path, mapping.path, folder + "/exe"}) {
    auto file = ElfFile::open(path);
    struct stat status{};
    if (!file || ::fstat(file->descriptor(), &status) != 0) continue;
    const bool is_same = !mapping.identity.empty() ? file->build_id() == mapping.identity
                         : mapping.inode != 0      ? status.st_ino == mapping.inode
                                                   : path.ends_with(mapping.path);
    // Before Linux 6.8, /proc gives the inode of an overlay's layer, which need not be the overlay's.
    if (is_same || (path == by_address && mapping.inode != 0 && is_still_mapped(pid, mapping))) return file;
  }
  return nullptr;
}

}  // namespace

void CodeFiles::seek(uint32_t pid, Mapping& mapping) {
  mapping.was_sought = true;
  if (mapping.path.empty()) return;
  auto known = by_identity_.find(mapping.identity);
  if (known == by_identity_.end()) {
    const auto file = open_mapped_file(pid, mapping);
    if (!file) return;
    if (by_identity_.size() >= tidy_at_) {
      std::erase_if(by_identity_, [](const auto& entry) { return entry.second.use_count() == 1; });
      tidy_at_ = by_identity_.size() + 128;
    }
    // Without a build id the identity is a time, which all the files of a package can have.
    struct stat status{};
    if (file->build_id().empty()) ::fstat(file->descriptor(), &status);
    const std::string inode = status.st_ino != 0 ? fmt::format(" {} {}", status.st_dev, status.st_ino) : "";
    known = by_identity_.try_emplace(file->identity() + inode).first;
    if (!known->second) known->second = std::make_shared<CodeFile>(*file, mapping.path);
  }
  mapping.file = known->second;
  mapping.identity = mapping.file->identity();
  if (!mapping.bias) mapping.bias = mapping.file->bias_of(mapping.begin, mapping.end, mapping.offset);
}

std::string mapping_path(std::string_view name) {
  if (name.ends_with(deleted_mark)) name.remove_suffix(deleted_mark.size());
  return std::string(name == "[vdso]" || (name.starts_with('/') && !name.starts_with("//")) ? name : "");
}

std::vector<Mapping> read_mappings(uint32_t pid) {
  const std::string listing = read_file(living_folder_of(pid) + "/maps").value_or("");
  std::vector<Mapping> mappings;
  const std::vector<MapsEntry> entries = parse_maps(listing);
  for (size_t index = 0; index < entries.size(); ++index) {
    if (!entries[index].is_executable) continue;
    Mapping& mapping = mappings.emplace_back(mapping_of(entries[index]));
    if (!mapping.path.empty() && !entries[index].name.ends_with(deleted_mark)) continue;
    // A copy of a file's code lies between the rest of that file.
    std::vector<Mapping> neighbours;
    for (const size_t other : {index - 1, index + 1}) {
      if (other < entries.size() && entries[other].name.starts_with('/') &&
          entries[other].inode != mapping.inode)
        neighbours.push_back(mapping_of(entries[other]));
    }
    if (!neighbours.empty())
      mapping.originals = std::make_shared<std::vector<Mapping>>(std::move(neighbours));
  }
  return mappings;
}

}  // namespace weft::capture
