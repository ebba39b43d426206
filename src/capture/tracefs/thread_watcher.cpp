#include "capture/tracefs/thread_watcher.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "base/proc.hpp"
#include "base/text.hpp"

namespace weft::capture {
namespace {

/// About 12,000 short threads on each CPU.
constexpr uint64_t watcher_buffer_bytes = uint64_t{1410} * 1024;
constexpr uint64_t forget_period_ns = 500'000'000;

constexpr std::array<const char*, 3> event_names = {"task:task_newtask", "task:task_rename",
                                                    "sched:sched_process_exit"};

}  // namespace

ThreadWatcher::ThreadWatcher(const Tracefs& tracefs, const AvailableEvents& available)
    : tracefs_(tracefs),
      available_(available),
      instance_(tracefs, watcher_buffer_bytes),
      buffers_(open_cpu_buffers(instance_)) {
  for (const Kind kind : {birth, renaming, exit}) {
    std::optional<KernelEvent> event = available.load(event_names[kind]);
    Watched& watched = watched_[kind];
    if (event) watched.format = std::move(event->format);
    // Some kernels' task_rename names no thread, which leaves the one that did the renaming.
    watched.subject = watched.format.find(watched.format.find("pid") != nullptr ? "pid" : "common_pid");
    watched.name = watched.format.find(kind == renaming ? "newcomm" : "comm");
    if (watched.name == nullptr || watched.format.find("common_pid") == nullptr) {
      throw Error(ENOTSUP, "cannot record kernel events",
                  fmt::format("this kernel lacks {}, by which weft follows threads", event_names[kind]));
    }
  }
}

void ThreadWatcher::follow(Output& output, const Target& target, const Instance& channel) {
  output_ = &output;
  instance_.set_recording(true);
  if (target.kind == Target::launched) {
    follow_launch(target.pid(), channel);
  } else {
    exec_ns_ = 0;
    if (target.kind == Target::running) follow_running(target.pid(), channel);
  }
  for (const char* name : event_names) instance_.set(event_folder(name) + "/enable", "1");
}

/// A thread that is born meanwhile has a followed parent, or shows in the next listing.
void ThreadWatcher::follow_running(pid_t pid, const Instance& channel) {
  constexpr int most_listings = 16;
  std::set<uint32_t> followed;
  for (int listing = 0; listing < most_listings; ++listing) {
    std::vector<uint32_t> found;
    for (const uint32_t tid : list_threads(pid)) {
      if (!followed.insert(tid).second) continue;
      found.push_back(tid);
      table_.set(tid, 0, look_up(tid), true);
    }
    if (found.empty()) break;
    instance_.follow(found);
    channel.follow(found);
  }
  // With no thread in its list, an instance would record the whole system.
  if (followed.empty()) throw Error(ESRCH, fmt::format("process {} has ended", pid));
}

void ThreadWatcher::follow_launch(pid_t pid, const Instance& channel) {
  host_ids_ = {static_cast<uint32_t>(::gettid()), static_cast<uint32_t>(pid)};
  if (is_contained_) {
    host_ids_ = find_host_ids(available_, instance_, buffers_, pid);
    try {
      forks_ = std::make_unique<ForkLog>(pid);
    } catch (const Error& error) {
      warn_once(
          fmt::format("kernel events of new threads will have pid and tid 0: in a pid namespace weft learns "
                      "them from perf_event_open, which failed ({}); give the container CAP_PERFMON",
                      error.cause()));
    }
  }
  const auto id = static_cast<uint32_t>(pid);
  table_.set(host_ids_.target, 0, {.pid = id, .tid = id}, true);
  instance_.follow({host_ids_.target});
  channel.follow({host_ids_.target});
}

std::vector<int> ThreadWatcher::wake_descriptors() const {
  std::vector<int> descriptors;
  descriptors.reserve(buffers_.size());
  for (const CpuBuffer& buffer : buffers_) descriptors.push_back(buffer.descriptor());
  return descriptors;
}

void ThreadWatcher::update(uint64_t horizon_ns) {
  for (CpuBuffer& buffer : buffers_) {
    buffer.read(horizon_ns, SIZE_MAX,
                [&](uint64_t time_ns, ftrace::Bytes record) { add_change(time_ns, record); });
    if (!buffer.take_gaps().empty()) {
      warn_once(
          "threads came and went faster than weft could follow; some kernel events may have the wrong pid "
          "or thread name");
    }
  }
  if (forks_) forks_->read();
  std::ranges::sort(changes_, {},
                    [](const Change& change) { return std::pair(change.time_ns, change.kind); });
  for (const Change& change : changes_) apply(change);
  changes_.clear();
}

void ThreadWatcher::add_change(uint64_t time_ns, ftrace::Bytes record) {
  for (const Kind kind : {birth, renaming, exit}) {
    const Watched& watched = watched_[kind];
    if (record.size() < sizeof(uint16_t) || load<uint16_t>(record.data()) != watched.format.id) continue;
    const ftrace::Field* const flags = watched.format.find("clone_flags");
    changes_.push_back({time_ns, kind,
                        static_cast<uint32_t>(watched.format.find("common_pid")->read_integer(record, {})),
                        static_cast<uint32_t>(watched.subject->read_integer(record, {})),
                        flags != nullptr && (flags->read_integer(record, {}) & CLONE_THREAD) != 0,
                        std::string(ftrace::as_c_string(watched.name->locate(record, {})))});
  }
}

void ThreadWatcher::apply(const Change& change) {
  if (change.kind == exit) {
    table_.mark_exit(change.subject, change.time_ns);
    return;
  }
  ctf_writer::Origin origin =
      identify(change.kind == birth ? change.actor : change.subject, change.time_ns).origin;
  if (change.kind == birth && is_contained_) {
    const auto child = forks_ ? forks_->take_child(origin.tid, change.time_ns) : std::nullopt;
    origin = child ? ctf_writer::Origin{child->pid, child->tid} : ctf_writer::Origin{};
    if (!child)
      warn_once(
          "some threads' ids in this pid namespace are unknown; their kernel events have pid and tid 0");
  } else if (change.kind == birth) {
    origin.tid = change.subject;
    if (!change.is_thread) origin.pid = change.subject;
  } else if (change.subject == host_ids_.target) {
    exec_ns_ = std::min(exec_ns_, change.time_ns);
  }
  origin.set_thread_name(change.name);
  table_.set(change.subject, change.time_ns, origin, true);
}

ThreadTable::Answer ThreadWatcher::identify(uint32_t host_tid, uint64_t time_ns) {
  if (table_.find(host_tid, time_ns) == nullptr) table_.set(host_tid, 0, look_up(host_tid), false);
  return *table_.find(host_tid, time_ns);
}

/// For a bystander, which shows when it wakes one of our threads or hands it a CPU.
ctf_writer::Origin ThreadWatcher::look_up(uint32_t host_tid) const {
  ctf_writer::Origin origin;
  if (host_tid == 0) return origin;
  if (!is_contained_) {
    // If it has gone, its process is unknown, and most likely has just the one thread.
    const uint32_t pid = TaskStatus(host_tid).pid();
    origin.tid = host_tid;
    origin.pid = pid != 0 ? pid : host_tid;
    if (const auto name = read_file(proc_folder_of(host_tid) + "/comm"); name && !name->empty()) {
      origin.set_thread_name(std::string_view(*name).substr(0, name->size() - 1));
      return origin;
    }
  } else if (host_tid == host_ids_.caller) {
    origin = {static_cast<uint32_t>(::getpid()), static_cast<uint32_t>(::gettid())};
  }
  const std::string names = '\n' + tracefs_.top.read("saved_cmdlines").value_or("");
  const std::string key = fmt::format("\n{} ", host_tid);
  const size_t at = names.find(key);
  std::string_view rest = at == std::string::npos ? "<...>" : std::string_view(names).substr(at + key.size());
  origin.set_thread_name(take_until(rest, '\n'));
  return origin;
}

void ThreadWatcher::forget_before(uint64_t time_ns) {
  if (time_ns < forgotten_ns_ + forget_period_ns) return;
  table_.forget_before(time_ns);
  if (forks_) forks_->forget_before(forgotten_ns_);
  forgotten_ns_ = time_ns;
}

void ThreadWatcher::warn_once(const std::string& text) {
  if (!std::exchange(has_warned_, true)) output_->warn(text);
}

}  // namespace weft::capture
