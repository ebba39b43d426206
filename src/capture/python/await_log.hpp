#pragma once

// Where the tasks of asyncio servers have awaited lately.
//
// A suspended task is on no thread's stack, and nothing says which request it serves until it writes the
// reply. So all tasks are looked at while a process may have an open request, and the programs name the task
// at the write. uvloop writes after the task has moved on, so there the task must name its client.

#include <functional>

#include "capture/python/processes.hpp"
#include "capture/python/task_reader.hpp"
#include "capture/requests/request_writer.hpp"
#include "capture/stacks/frame_log.hpp"

namespace weft::capture {

class AwaitLog {
 public:
  AwaitLog(const PythonProcesses& processes, FrameLog& frames) : processes_(processes), frames_(frames) {}

  /// A thread has read from a client.
  void see_read(int32_t pid, int32_t tid, uint64_t time_ns);
  /// Looks at the tasks if that is due. Returns how soon it wants the next call, in nanoseconds.
  uint64_t look(const std::function<bool(int32_t tid)>& has_open_requests);
  /// A write of a request's reply.
  struct Reply {
    uint64_t socket;
    std::string_view peer;
    uint64_t read_ns, write_ns;
  };
  /// What a task has awaited between the reading of a request and a write of its reply. Each time is given
  /// only once. `task_id` is 0 for a write outside any task.
  std::vector<Await> take(int32_t pid, uint64_t task_id, const Reply& reply);

 private:
  struct History {
    void take(const Reply& reply, std::vector<Await>& taken);
    bool only_writes(const Reply& reply) const;

    TaskReader::Task latest;
    std::string peer;
    uint64_t absent_ns = 0;               ///< The last look before the task's first; 0 if there was none.
    uint64_t found_ns = 0, seen_ns = 0;   ///< The first and the last look that have found it.
    uint64_t gone_ns = UINT64_MAX;        ///< The first look after its last.
    uint64_t socket = 0, written_ns = 0;  ///< Of its latest write.
    uint64_t written_elsewhere_ns = 0;    ///< Its latest write to another socket than that.
    std::vector<Await> awaits;
  };
  struct Server {
    /// The one task that was seen with this client between two times; null if none or several have.
    History* task_of(std::string_view peer, uint64_t since_ns, uint64_t until_ns);
    void retire(uint64_t id, History history);

    std::unique_ptr<TaskReader> reader;
    uint64_t exec_id = 0;
    bool has_asyncio = false;
    uint64_t read_ns = 0, looked_ns = 0;
    std::vector<int32_t> tids;                    ///< Those that may have open requests.
    std::unordered_map<uint64_t, History> tasks;  ///< By id.
    /// An id is made of addresses, which the next task often gets.
    std::unordered_multimap<uint64_t, History> ended_tasks;
  };

  void look_at(Server& server);

  const PythonProcesses& processes_;
  FrameLog& frames_;
  std::unordered_map<int32_t, Server> servers_;
  uint64_t spent_until_ns_ = 0;
};

}  // namespace weft::capture
