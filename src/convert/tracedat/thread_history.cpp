#include "convert/tracedat/thread_history.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace weft::convert {
namespace {

constexpr size_t max_changes = 500'000;

}  // namespace

bool ThreadHistory::note(const Event& event, int64_t tid) {
  Changes& changes = threads_[tid];
  // Every CPU has an idle task of its own name, and they all have the tid 0.
  std::string_view name = event.comm();
  if (tid == 0 && name.starts_with("swapper")) name = "<idle>";
  const std::optional<int64_t> pid = event.pid();
  if (!changes.empty()) {
    if (changes.back().name == name && changes.back().pid == pid) return true;
    if (++change_count_ > max_changes || event.time_ns() < changes.back().since_ns) {
      ++omissions_.count("event", "their thread has the name and process that it had before");
      return false;
    }
  }
  changes.push_back({event.time_ns(), pid, std::string(name)});
  return true;
}

void ThreadHistory::describe(tracedat_writer::Description& description) && {
  for (auto& [tid, changes] : threads_) description.notes.threads.emplace(tid, std::move(changes));
  for (const auto& [tid, changes] : description.notes.threads) {
    const auto named =
        std::find_if(changes.rbegin(), changes.rend(), [](const auto& note) { return !note.name.empty(); });
    if (tid <= 0 || named == changes.rend()) continue;
    // trace-cmd stops at a line that has no name.
    std::string name = named->name;
    std::ranges::replace_if(name, [](unsigned char letter) { return letter < ' '; }, '?');
    if (name[0] == ' ') name[0] = '?';
    description.command_lines += fmt::format("{} {}\n", tid, name);
  }
}

}  // namespace weft::convert
