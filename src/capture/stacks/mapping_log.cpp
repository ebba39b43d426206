#include "capture/stacks/mapping_log.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/proc.hpp"
#include "symbols/jit_map.hpp"

namespace weft::capture {
namespace {

constexpr uint64_t max_stored_bytes = uint64_t{256} << 20;

}  // namespace

void MappingLog::add(uint32_t pid, const Mapping& mapping) {
  ctf_writer::TraceWriter& trace = output_.trace();
  if (!file_) file_ = trace.create_file("weft/mappings/" + name_);
  std::string path = mapping.path;
  std::ranges::replace(path, '\n', '?');
  trace.append(
      file_, fmt::format("{} {} {:x} {:x} {:x} {} {} {}\n", mapping.since_ns, pid, mapping.begin, mapping.end,
                         mapping.offset, mapping.bias ? fmt::format("{:x}", *mapping.bias) : "-",
                         mapping.identity.empty() ? "-" : mapping.identity, path));
  if (!mapping.file) return expect_jit_map(pid);
  if (checked_.insert(mapping.identity + mapping.path).second &&
      store_unless_reachable(*mapping.file, mapping.path))
    reachable_.emplace_back(mapping.file, mapping.path);
}

bool MappingLog::store_unless_reachable(const CodeFile& file, const std::string& path) {
  const auto at_path = path.starts_with('/') ? symbols::ElfFile::open(path) : nullptr;
  if (at_path && at_path->identity() == file.identity()) return true;
  store_copy("binaries/" + file.identity(), file.read_whole(max_stored_bytes), path);
  return false;
}

void MappingLog::store_copy(const std::string& name, const std::string& bytes, const std::string& original) {
  if (bytes.empty()) return;
  if (output_.trace().has_room_for(bytes.size())) return output_.trace().write_side_file(name, bytes);
  output_.warn(
      fmt::format("the disk has no space for a copy of {}, so its frames may have no names", original));
}

void MappingLog::expect_jit_map(uint32_t pid) {
  // One that has gone already was all but certainly started during the recording.
  if (!jit_processes_.contains(pid)) jit_processes_[pid] = symbols::start_of_process(pid).value_or(opened_);
}

void MappingLog::store_files() {
  std::erase_if(reachable_, [&](const auto& entry) {
    const std::shared_ptr<CodeFile> file = entry.first.lock();
    return !file || !store_unless_reachable(*file, entry.second);
  });
  for (const auto& [pid, since] : jit_processes_) {
    std::string text = symbols::read_jit_map(
        fmt::format("{}/root/tmp/perf-{}.map", living_folder_of(pid), TaskStatus(pid).innermost_tid()),
        since);
    if (text.empty()) text = symbols::read_jit_map(fmt::format("/tmp/perf-{}.map", pid), since);
    const std::string name = fmt::format("perf-{}.map", pid);
    store_copy(name, text, name);
  }
}

}  // namespace weft::capture
