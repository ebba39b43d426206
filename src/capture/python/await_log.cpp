#include "capture/python/await_log.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "capture/kernel_clock.hpp"
#include "model/python_frames.hpp"

namespace weft::capture {
namespace {

constexpr uint64_t look_period_ns = 4'000'000, quiet_period_ns = 10'000'000;
/// Looks take at most one part in this many of the recorder's time, beyond a burst.
constexpr uint64_t look_time_share = 20, look_credit_ns = 200'000'000;
/// A task that two looks this close together find in one place is taken to have stayed there.
constexpr uint64_t max_look_gap_ns = 20'000'000;
/// The records of a read or a write reach the RequestTracker within this time, unless the recorder is behind.
constexpr uint64_t tracking_delay_ns = 100'000'000;
/// A server has made a request's task within this time of reading it.
constexpr uint64_t task_start_ns = 2'000'000;
constexpr uint64_t asyncio_search_period_ns = 1'000'000'000, ended_task_life_ns = 1'000'000'000;
constexpr size_t max_awaits_of_task = 128, max_serving_threads = 64;

}  // namespace

void AwaitLog::see_read(int32_t pid, int32_t tid, uint64_t time_ns) {
  if (processes_.latest(pid) == nullptr) return;
  Server& server = servers_[pid];
  server.read_ns = time_ns;
  if (server.tids.size() < max_serving_threads && std::ranges::count(server.tids, tid) == 0)
    server.tids.push_back(tid);
}

uint64_t AwaitLog::look(const std::function<bool(int32_t tid)>& has_open_requests) {
  std::erase_if(servers_, [&](const auto& entry) { return processes_.latest(entry.first) == nullptr; });
  uint64_t period_ns = UINT64_MAX;
  const uint64_t now_ns = kernel_clock_ns();
  std::vector<Server*> due;
  for (auto& [pid, server] : servers_) {
    const PythonProcess& process = *processes_.latest(pid);
    if (!server.reader || server.exec_id != process.settings().exec_id) {
      server = {.reader = std::make_unique<TaskReader>(pid, process.settings(), process.task_layout()),
                .exec_id = process.settings().exec_id,
                .read_ns = server.read_ns,
                .tids = std::move(server.tids)};
    }
    if (server.read_ns + tracking_delay_ns < now_ns)
      std::erase_if(server.tids, std::not_fn(has_open_requests));
    const uint64_t gap_ns = server.has_asyncio ? look_period_ns / 2 : asyncio_search_period_ns;
    if (!server.tids.empty() && server.looked_ns + gap_ns < now_ns) due.push_back(&server);
    if (server.has_asyncio)
      period_ns = std::min(period_ns, server.tids.empty() ? quiet_period_ns : look_period_ns);
  }
  std::ranges::sort(due, {}, &Server::looked_ns);
  for (Server* server : due) {
    if (spent_until_ns_ > now_ns + look_credit_ns) break;
    const uint64_t cpu_ns = thread_cpu_ns();
    look_at(*server);
    spent_until_ns_ = std::max(spent_until_ns_, now_ns) + look_time_share * (thread_cpu_ns() - cpu_ns);
    if (server->has_asyncio) period_ns = look_period_ns;
  }
  return period_ns;
}

void AwaitLog::look_at(Server& server) {
  TaskReader& reader = *server.reader;
  const uint64_t now_ns = kernel_clock_ns(), previous_ns = std::exchange(server.looked_ns, now_ns);
  reader.refresh();
  server.has_asyncio = server.has_asyncio || reader.find_asyncio();
  if (!server.has_asyncio) return;

  std::vector<std::pair<uint64_t, TaskReader::Task>> moved;
  std::unordered_map<uint64_t, std::optional<PythonCode>> codes;
  for (const uint64_t coroutine : reader.list_coroutines()) {
    TaskReader::Task task = reader.read(coroutine);
    if (task.id == 0) continue;
    const History fresh = {.peer = task.peer, .absent_ns = previous_ns, .found_ns = now_ns};
    History& history = server.tasks.try_emplace(task.id, fresh).first->second;
    if (history.peer != task.peer) server.retire(task.id, std::exchange(history, fresh));
    history.seen_ns = now_ns;
    if (task == history.latest && !history.awaits.empty() && now_ns - previous_ns <= max_look_gap_ns) {
      history.awaits.back().last_ns = now_ns;
      continue;
    }
    history.latest = {};
    for (const TaskReader::Frame& frame : task.frames) {
      if (!codes.contains(frame.code)) codes[frame.code] = reader.code_of(frame);
    }
    if (!task.frames.empty()) moved.emplace_back(coroutine, std::move(task));
  }

  // A task that is read twice alike has not run in between, so its frames are of one moment.
  const uint64_t between_ns = kernel_clock_ns();
  reader.refresh();
  for (auto& [coroutine, task] : moved) {
    const auto has_code = [&](const TaskReader::Frame& frame) { return codes[frame.code].has_value(); };
    if (reader.read(coroutine) != task || !std::ranges::all_of(task.frames, has_code)) continue;
    History& history = server.tasks[task.id];
    if (history.awaits.size() == max_awaits_of_task) history.awaits.erase(history.awaits.begin());
    Await& await = history.awaits.emplace_back(Await{between_ns, between_ns});
    await.stack.push_back(frames_.add({model::python_module, model::python_await_frame}));
    for (const TaskReader::Frame& frame : task.frames | std::views::reverse) {
      const PythonCode& code = *codes[frame.code];
      await.stack.push_back(
          frames_.add({model::python_module, code.name, code.file, code.line_at(frame.offset)}));
    }
    history.latest = std::move(task);
  }

  std::erase_if(server.ended_tasks,
                [&](const auto& entry) { return entry.second.gone_ns + ended_task_life_ns < now_ns; });
  for (auto task = server.tasks.begin(); task != server.tasks.end();) {
    if (task->second.seen_ns == now_ns) {
      ++task;
      continue;
    }
    server.retire(task->first, std::move(task->second));
    task = server.tasks.erase(task);
  }
}

void AwaitLog::Server::retire(uint64_t id, History history) {
  history.gone_ns = kernel_clock_ns();
  if (!history.awaits.empty() || !history.peer.empty()) ended_tasks.emplace(id, std::move(history));
}

/// The task of an earlier request on the connection can go on after its reply.
AwaitLog::History* AwaitLog::Server::task_of(std::string_view peer, uint64_t since_ns, uint64_t until_ns) {
  std::vector<History*> found;
  const auto consider = [&](History& history) {
    if (history.seen_ns > since_ns && history.found_ns < until_ns && history.peer == peer)
      found.push_back(&history);
  };
  std::ranges::for_each(tasks | std::views::values, consider);
  std::ranges::for_each(ended_tasks | std::views::values, consider);
  return found.size() == 1 ? found[0] : nullptr;
}

/// Whether the task merely writes what others have made, as one that empties a queue does. It has then
/// answered other clients meanwhile, or has stayed for most of the time where it was before the request came.
bool AwaitLog::History::only_writes(const Reply& reply) const {
  if (written_elsewhere_ns > reply.read_ns + task_start_ns) return true;
  // No look need fall between two requests that follow each other on a connection.
  if (written_ns > written_elsewhere_ns && written_ns + 2 * look_period_ns > reply.read_ns) return false;
  const auto longest = std::ranges::find_if(awaits, [&](const Await& await) {
    return await.last_ns > std::midpoint(reply.read_ns, reply.write_ns);
  });
  if (longest == awaits.end()) return false;
  // There are no looks while no request is open.
  const bool was_there = longest != awaits.begin() && longest[-1].stack == longest->stack;
  return longest[was_there ? -1 : 0].first_ns < reply.read_ns;
}

void AwaitLog::History::take(const Reply& reply, std::vector<Await>& taken) {
  const auto [written_socket, client, read_ns, write_ns] = reply;
  if (std::exchange(socket, written_socket) != written_socket) written_elsewhere_ns = written_ns;
  const bool is_own = !only_writes(reply);
  written_ns = write_ns;
  for (Await& await : awaits) {
    if (await.first_ns >= write_ns || await.last_ns <= read_ns) continue;
    if (is_own)
      taken.push_back({std::max(await.first_ns, read_ns), std::min(await.last_ns, write_ns), await.stack});
    await.first_ns = write_ns;
  }
  std::erase_if(awaits, [&](const Await& await) { return await.last_ns < reply.write_ns; });
}

std::vector<Await> AwaitLog::take(int32_t pid, uint64_t task_id, const Reply& reply) {
  std::vector<Await> taken;
  const auto found = servers_.find(pid);
  if (found == servers_.end()) return taken;
  Server& server = found->second;
  if (task_id == 0) {
    // No look may have found a brief request's own task.
    const bool is_long = reply.write_ns > reply.read_ns + max_look_gap_ns;
    if (History* const task = is_long && !reply.peer.empty()
                                  ? server.task_of(reply.peer, reply.read_ns, reply.write_ns)
                                  : nullptr)
      task->take(reply, taken);
    return taken;
  }
  const auto consider = [&](History& history) {
    // A writer that was made late may be too young to have been seen, and have the id of another request's
    // task.
    if (history.absent_ns <= reply.read_ns + task_start_ns && history.gone_ns >= reply.write_ns)
      history.take(reply, taken);
  };
  for (auto [ended, last] = server.ended_tasks.equal_range(task_id); ended != last; ++ended)
    consider(ended->second);
  if (const auto task = server.tasks.find(task_id); task != server.tasks.end()) consider(task->second);
  return taken;
}

}  // namespace weft::capture
