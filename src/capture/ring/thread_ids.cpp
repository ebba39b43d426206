#include "capture/ring/thread_ids.hpp"

#include "base/files.hpp"

namespace weft::capture {

std::optional<uint32_t> ThreadIds::to_ours(uint32_t inner_tid) {
  std::map<std::string, Ids> living;
  std::optional<uint32_t> found;
  for (std::string& name : list_folder(tasks_folder_)) {
    Ids ids{};
    if (const auto known = by_folder_.find(name); known != by_folder_.end()) {
      ids = known->second;
    } else if (const TaskStatus status(tasks_folder_ + name + "/status"); status.tid() != 0) {
      ids = {status.innermost_tid(), status.tid()};
    }
    if (ids.inner == inner_tid) found = ids.ours;
    living.emplace(std::move(name), ids);
  }
  by_folder_ = std::move(living);
  return found;
}

}  // namespace weft::capture
