#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "base/proc.hpp"

namespace weft::capture {

/// Translates the thread ids of a process in an inner pid namespace to the recorder's. That works only while
/// the threads live.
class ThreadIds {
 public:
  explicit ThreadIds(pid_t pid) : tasks_folder_(proc_folder_of(pid) + "/task/") {}

  std::optional<uint32_t> to_ours(uint32_t inner_tid);

 private:
  struct Ids {
    uint32_t inner;
    uint32_t ours;
  };

  std::string tasks_folder_;
  std::map<std::string, Ids> by_folder_;
};

}  // namespace weft::capture
