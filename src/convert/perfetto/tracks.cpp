#include "convert/perfetto/tracks.hpp"

#include <fmt/core.h>

namespace weft::convert::perfetto {

const Tracks::Thread& Tracks::thread(int64_t tid, std::optional<int64_t> pid, std::string_view name) {
  const int64_t given_pid = pid.value_or(0), process = given_pid > 0 ? given_pid : tid;
  Thread*& latest = latest_by_tid_[tid];
  if (latest == nullptr || (given_pid > 0 && given_pid != latest->pid)) latest = &threads_[{process, tid}];
  Thread& thread = *latest;
  const bool is_new = thread.track == top;
  if (!is_new && (name.empty() || name == thread.name)) return thread;
  if (is_new) thread = {.pid = process, .track = ++last_track_};
  thread.name = name;
  describe(tid, thread);
  return thread;
}

void Tracks::describe(int64_t tid, Thread& thread) {
  const auto [process, is_new] = processes_.try_emplace(thread.pid);
  if (is_new) process->second = ++last_track_;
  thread.process_track = process->second;
  if (is_new || tid == thread.pid) {
    sequence_.add_packet(TracePacket::track_descriptor, {}, [&](Message& track) {
      track.add_number(TrackDescriptor::uuid, thread.process_track);
      Message about(track, TrackDescriptor::process);
      about.add_number(ProcessDescriptor::pid, static_cast<int32_t>(thread.pid));
      if (!thread.name.empty()) about.add_text(ProcessDescriptor::process_name, thread.name);
    });
  }
  sequence_.add_packet(TracePacket::track_descriptor, {}, [&](Message& track) {
    track.add_number(TrackDescriptor::uuid, thread.track);
    Message about(track, TrackDescriptor::thread);
    about.add_number(ThreadDescriptor::pid, static_cast<int32_t>(thread.pid));
    about.add_number(ThreadDescriptor::tid, tid);
    if (!thread.name.empty()) about.add_text(ThreadDescriptor::thread_name, thread.name);
  });
}

const Tracks::Thread& Tracks::thread_of(const Event& event) {
  if (const std::optional<int64_t> tid = event.tid(); tid > 0) {
    const Thread*& known = recent_.find(event, *tid);
    if (known == nullptr) known = &thread(*tid, event.pid(), event.comm());
    return *known;
  }
  Thread& cpu = cpus_[event.cpu().value_or(-1)];
  if (cpu.track == top)
    cpu.track = add(top, event.cpu() ? fmt::format("Events of CPU {}", *event.cpu()) : "Events");
  return cpu;
}

uint64_t Tracks::named(uint64_t parent, std::string_view name, bool is_counter) {
  const auto found = named_.find(std::tuple(parent, name, is_counter));
  if (found != named_.end()) return found->second;
  return named_[{parent, std::string(name), is_counter}] = add(parent, name, is_counter);
}

uint64_t Tracks::add(uint64_t parent, std::string_view name, bool is_counter) {
  sequence_.add_packet(TracePacket::track_descriptor, {}, [&](Message& track) {
    track.add_number(TrackDescriptor::uuid, ++last_track_);
    if (parent != top) track.add_number(TrackDescriptor::parent_uuid, parent);
    track.add_text(TrackDescriptor::name, name);
    if (is_counter) track.add_text(TrackDescriptor::counter, "");
  });
  return last_track_;
}

}  // namespace weft::convert::perfetto
