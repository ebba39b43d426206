#include "capture/stacks/tracepoint_stacks.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/proc.hpp"

namespace weft::capture {
namespace {

using unwind::ModuleHeader;

/// Forgetting costs only a line in the log.
constexpr size_t max_known = 20'000;

}  // namespace

StackFields TracepointStacks::convert(uint32_t pid, uint64_t time_ns, std::span<const std::byte> record) {
  if (record.size() < sizeof(unwind::StackHeader)) return {.flags = unwind::stack_cut};
  const auto header = load<unwind::StackHeader>(record.data());
  record = record.subspan(sizeof header);
  const size_t frames_size = header.frame_count * sizeof(uint64_t);
  if (frames_size > record.size()) return {.flags = unwind::stack_cut};

  std::string_view rest(reinterpret_cast<const char*>(record.data()) + frames_size,
                        record.size() - frames_size);
  for (size_t index = 0; index < header.module_count && rest.size() >= sizeof(ModuleHeader); ++index) {
    const auto module = load<ModuleHeader>(rest.data());
    const size_t size = sizeof module + module.build_id_size + module.path_size;
    if (size > rest.size() || module.begin + module.size <= module.begin) break;
    note_module(pid, time_ns, rest.substr(0, size));
    rest.remove_prefix(size);
  }
  if ((header.flags & unwind::stack_guessed) != 0) log_.expect_jit_map(pid);
  return {record.first(frames_size), header.flags};
}

void TracepointStacks::note_module(uint32_t pid, uint64_t time_ns, std::string_view description) {
  const auto module = load<ModuleHeader>(description.data());
  if (const auto found = known_.find({pid, module.begin});
      found != known_.end() && found->second.description == description) {
    Known& known = found->second;
    known.last_seen_ns = std::max(known.last_seen_ns, time_ns);
    if (time_ns >= known.mapping.since_ns) return;
    // Another thread's events were read first.
    known.mapping.since_ns = time_ns;
    log_.add(pid, known.mapping);
    return;
  }

  Mapping mapping = locate(pid, description);
  mapping.since_ns = time_ns;
  log_.add(pid, mapping);
  auto other = known_.lower_bound({pid, mapping.begin});
  if (other != known_.begin() && std::prev(other)->first.first == pid &&
      std::prev(other)->second.mapping.end > mapping.begin)
    --other;
  bool is_outdated = false;
  while (other != known_.end() && other->first < std::pair(pid, mapping.end)) {
    Known& known = other->second;
    if (known.last_seen_ns <= time_ns) {
      other = known_.erase(other);
      continue;
    }
    // This event is late, and must not take the names from those that have been written.
    is_outdated = true;
    known.mapping.since_ns = std::max(known.mapping.since_ns, time_ns + 1);
    log_.add(pid, known.mapping);
    ++other;
  }
  if (known_.size() >= max_known) known_.clear();
  if (!is_outdated) known_[{pid, module.begin}] = {std::string(description), std::move(mapping), time_ns};
}

Mapping TracepointStacks::locate(uint32_t pid, std::string_view description) {
  const auto module = load<ModuleHeader>(description.data());
  Mapping mapping = {
      .begin = module.begin,
      .end = module.begin + module.size,
      .identity = symbols::hexadecimal(description.substr(sizeof module, module.build_id_size)),
      .bias = module.bias};
  const std::string given(description.substr(sizeof module + module.build_id_size));
  if (given.starts_with("linux-vdso")) {
    mapping.path = "[vdso]";
  } else if (given.starts_with('/')) {
    mapping.path = real_path(mapping_path(given)).value_or(mapping_path(given));
  } else if (!given.empty()) {
    // A process that has gone most likely had the folder that it was started in.
    mapping.path = real_path(fmt::format("{}/cwd/{}", living_folder_of(pid), given))
                       .value_or(real_path(given).value_or(given));
  }
  files_.seek(pid, mapping);
  if (mapping.file) return mapping;
  for (Mapping& current : read_mappings(pid)) {
    if (!mapping.holds(current.begin)) continue;
    current.identity = mapping.identity;
    files_.seek(pid, current);
    if (current.file && current.bias == mapping.bias) return std::move(current);
  }
  return mapping;
}

void TracepointStacks::forget(uint32_t pid) {
  known_.erase(known_.lower_bound({pid, 0}), known_.upper_bound({pid, UINT64_MAX}));
}

}  // namespace weft::capture
