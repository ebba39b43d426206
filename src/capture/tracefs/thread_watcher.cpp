#include "capture/tracefs/thread_watcher.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <csignal>
#include <future>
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

/// An instance that has never had a list of threads records the whole system. This gives it a list that is
/// empty, by way of a thread that ends at once.
void follow_nobody(const Instance& instance) {
  pid_t tid = 0;
  std::async(std::launch::async, [&] { instance.follow({static_cast<uint32_t>(tid = ::gettid())}); }).get();
  while (::tgkill(::getpid(), tid, 0) == 0) ::sched_yield();
}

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
    watched.tid = watched.format.find(watched.format.find("pid") != nullptr ? "pid" : "common_pid");
    watched.name = watched.format.find(kind == renaming ? "newcomm" : "comm");
    if (watched.name == nullptr || watched.format.find("common_pid") == nullptr) {
      throw Error(ENOTSUP, "cannot record kernel events",
                  fmt::format("this kernel lacks {}, by which weft follows threads", event_names[kind]));
    }
  }
}

void ThreadWatcher::follow(Output& output, const Target& target, const Instance& channel) {
  output_ = &output;
  channel_ = &channel;
  target_ = target;
  instance_.set_recording(true);
  if (target.kind != Target::launched) exec_ns_ = 0;
  if (target.kind == Target::launched) {
    follow_launch(target.pid());
  } else if (target.kind != Target::system) {
    if (target.kind == Target::cgroup) cgroup_watcher_.emplace(target);
    follow_listed();
  }
  enable_events();
}

void ThreadWatcher::enable_events() {
  if (std::exchange(has_enabled_events_, true)) return;
  for (const char* name : event_names) instance_.set(event_folder(name) + "/enable", "1");
}

/// A thread that is born meanwhile is in the kernel's lists already, or shows in the next listing. The lists
/// are read back, since the kernel can lose a thread that is born while one is being extended.
void ThreadWatcher::follow_listed() {
  for (int listing = 0; listing < max_listings; ++listing) {
    const std::vector<uint32_t> tids = list_target_threads(target_);
    const uint64_t now_ns = kernel_clock_ns();
    update(now_ns);
    for (const uint32_t tid : tids) {
      const ThreadTable::Identity* const known = table_.find(tid, now_ns);
      if (known == nullptr || known->membership != ThreadTable::member)
        set_membership(tid, ThreadTable::member, now_ns);
    }
    const auto add_missing = [&](const Instance& instance) {
      std::vector<uint32_t> missing;
      const std::set<uint32_t> sorted(tids.begin(), tids.end());
      std::ranges::set_difference(sorted, instance.followed(), std::back_inserter(missing));
      std::erase_if(missing, is_exiting);
      if (!missing.empty()) instance.follow(missing);
      return !missing.empty();
    };
    // The channel comes first for a thread that enters the cgroup, as each addition takes milliseconds.
    // Otherwise it comes last, so that it follows no child whose birth goes unseen.
    bool has_added = has_enabled_events_ && cgroup_watcher_ && add_missing(*channel_);
    has_added |= add_missing(instance_);
    const bool is_first = !has_enabled_events_;
    if (is_first && !has_added) {
      if (!cgroup_watcher_) throw Error(ESRCH, fmt::format("process {} has ended", target_.pid()));
      follow_nobody(instance_);
    }
    enable_events();
    if (add_missing(*channel_)) {
      has_added = true;
    } else if (is_first) {
      follow_nobody(*channel_);
    }
    if (!has_added) return;
  }
}

void ThreadWatcher::set_membership(uint32_t tid, ThreadTable::Membership membership, uint64_t time_ns) {
  const ThreadTable::Identity* const known = table_.find(tid, time_ns);
  const bool is_followed = known != nullptr && known->membership != ThreadTable::bystander;
  const ctf_writer::Origin origin = is_followed ? known->origin : look_up(tid);
  table_.set(tid, time_ns, origin, membership);
  has_exclusions_ = has_exclusions_ || membership == ThreadTable::excluded;
}

void ThreadWatcher::check_cgroup() {
  if (!cgroup_watcher_) return;
  uint64_t now_ns = 0;
  const CgroupWatcher::Changes changes = cgroup_watcher_->check([&] {
    update(now_ns = kernel_clock_ns());
    return table_.living_members();
  });
  for (const uint32_t tid : changes.left) set_membership(tid, ThreadTable::excluded, now_ns);
  for (const uint32_t tid : changes.ended) table_.mark_exit(tid, now_ns);
  if (!changes.entered.empty()) follow_listed();
}

std::vector<uint32_t> ThreadWatcher::member_processes() const {
  std::vector<uint32_t> pids;
  for (const uint32_t tid : table_.living_members()) pids.push_back(table_.find(tid, never_ns)->origin.pid);
  return pids;
}

void ThreadWatcher::follow_launch(pid_t pid) {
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
  table_.set(host_ids_.target, 0, {.pid = id, .tid = id}, ThreadTable::member);
  instance_.follow({host_ids_.target});
  channel_->follow({host_ids_.target});
}

std::vector<int> ThreadWatcher::wake_descriptors() const {
  std::vector<int> descriptors;
  if (cgroup_watcher_) descriptors.push_back(cgroup_watcher_->descriptor());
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
                        static_cast<uint32_t>(watched.tid->read_integer(record, {})),
                        flags != nullptr && (flags->read_integer(record, {}) & CLONE_THREAD) != 0,
                        std::string(ftrace::as_c_string(watched.name->locate(record, {})))});
  }
}

void ThreadWatcher::apply(const Change& change) {
  if (change.kind == exit) {
    table_.mark_exit(change.tid, change.time_ns);
    return;
  }
  const ThreadTable::Identity before =
      identify(change.kind == birth ? change.current_tid : change.tid, change.time_ns);
  ctf_writer::Origin origin = before.origin;
  if (change.kind == birth && is_contained_) {
    const auto child = forks_ ? forks_->take_child(origin.tid, change.time_ns) : std::nullopt;
    origin = child ? ctf_writer::Origin{child->pid, child->tid} : ctf_writer::Origin{};
    if (!child)
      warn_once(
          "some threads' ids in this pid namespace are unknown; their kernel events have pid and tid 0");
  } else if (change.kind == birth) {
    origin.tid = change.tid;
    if (!change.is_thread) origin.pid = change.tid;
  } else if (change.tid == host_ids_.target) {
    exec_ns_ = std::min(exec_ns_, change.time_ns);
  }
  origin.set_thread_name(change.name);
  const bool is_excluded = before.membership == ThreadTable::excluded ||
                           (change.kind == birth && !change.is_thread && !target_.includes_children);
  has_exclusions_ = has_exclusions_ || is_excluded;
  // A followed thread can rename one that is not.
  const bool is_bystander = change.kind == renaming && before.membership == ThreadTable::bystander &&
                            change.tid != change.current_tid && target_.kind != Target::system;
  table_.set(change.tid, change.time_ns, origin,
             is_excluded    ? ThreadTable::excluded
             : is_bystander ? ThreadTable::bystander
                            : ThreadTable::member);
}

ThreadTable::Identity ThreadWatcher::identify(uint32_t host_tid, uint64_t time_ns) {
  if (table_.find(host_tid, time_ns) == nullptr)
    table_.set(host_tid, 0, look_up(host_tid), ThreadTable::bystander);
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
