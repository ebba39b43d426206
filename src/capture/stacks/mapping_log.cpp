#include "capture/stacks/mapping_log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "base/clock.hpp"
#include "base/proc.hpp"
#include "formats/side_files/side_files.hpp"
#include "symbols/jit_map.hpp"

namespace weft::capture {
namespace {

constexpr uint64_t max_stored_bytes = uint64_t{256} << 20;
constexpr uint64_t least_growth_bytes = uint64_t{32} << 10;

}  // namespace

void MappingLog::add(uint32_t pid, const Mapping& mapping) {
  ctf_writer::TraceWriter& trace = output_.trace();
  if (!file_) file_ = trace.create_file(file_name());
  const std::string line =
      side_files::format_mapping({mapping.since_ns, pid, mapping.begin, mapping.end, mapping.offset,
                                  mapping.bias, mapping.identity, mapping.path});
  trace.append(file_, line);
  size_bytes_ += line.size();
  if (output_.drops_events(name_)) {
    Logged& logged = logged_[pid];
    logged.lines += line;
    logged.ended_by_ns = 0;
    if (size_bytes_ > compacted_bytes_ + std::max(compacted_bytes_ / 4, least_growth_bytes)) compact();
  }
  if (!mapping.file) return expect_jit_map(pid);
  if (checked_.insert(mapping.identity + mapping.path).second &&
      store_unless_reachable(*mapping.file, mapping.path))
    reachable_.emplace_back(mapping.file, mapping.path);
}

/// A reader that follows the recording knows how much it has read of each file, so a new one has a new name.
std::string MappingLog::file_name() const {
  return generation_ == 0 ? "weft/mappings/" + name_ : fmt::format("weft/mappings/{}_{}", name_, generation_);
}

void MappingLog::compact() {
  const uint64_t now_ns = monotonic_ns();
  const size_t removed_count = std::erase_if(logged_, [&](const auto& entry) {
    const auto& [pid, logged] = entry;
    if (logged.ended_by_ns == 0 || output_.may_hold_events(name_, pid, logged.ended_by_ns)) return false;
    jit_processes_.erase(pid);
    return true;
  });
  std::string lines;
  for (auto& [pid, logged] : logged_) {
    if (logged.ended_by_ns == 0 && ::kill(static_cast<pid_t>(pid), 0) != 0 && errno == ESRCH)
      logged.ended_by_ns = now_ns;
    if (removed_count != 0) lines += logged.lines;
  }
  if (removed_count != 0) {
    ctf_writer::TraceWriter& trace = output_.trace();
    const std::string old_name = file_name();
    ++generation_;
    file_ = trace.create_file(file_name());
    trace.append(file_, lines);
    trace.remove_file(old_name);
    size_bytes_ = lines.size();
  }
  compacted_bytes_ = size_bytes_;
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
