#include "capture/bpf/socket_reader.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <random>

#include "base/merge_runs.hpp"
#include "capture/bpf/wait_fields.hpp"
#include "capture/kernel_clock.hpp"

namespace weft::capture {
namespace {

/// A record is in its ring within this time of the one that it carries.
constexpr uint64_t record_delay_ns = 10'000'000;
constexpr size_t max_held_record_bytes = 64 << 20;
constexpr uint64_t check_period_ns = 10'000'000'000;

}  // namespace

SocketReader::SocketReader(const BpfPrograms& programs, ctf_writer::EventSink& sink, AwaitLog awaits)
    : programs_(programs), tracker_(sink), awaits_(std::move(awaits)) {
  std::random_device random;
  salt_ = uint64_t{random()} << 32 | random();
  list_sockets();
}

std::unordered_set<uint64_t> SocketReader::list_sockets() const {
  std::unordered_set<uint64_t> sockets;
  programs_.iterate_over<uint64_t>("list_sockets", [&](uint64_t address) { sockets.insert(address); });
  return sockets;
}

void SocketReader::add(std::span<const std::byte> record) {
  // Every record is aligned.
  const auto& call = *reinterpret_cast<const socket_record*>(record.data());
  if (call.header.kind == RECORD_RECEIVE && (call.header.flags & SOCKET_IS_SERVER) != 0)
    awaits_.see_read(call.pid, call.tid, call.header.time_ns);
  held_.push_back(
      {call.header.time_ns, static_cast<uint32_t>(bytes_.size()), static_cast<uint32_t>(record.size())});
  bytes_.append(record.data(), record.size());
}

/// It is sorted among the calls, with the woken goroutine in place of a socket.
void SocketReader::add_wake(const goroutine_record& wake) {
  const socket_record record = {
      .header = wake.header, .pid = wake.pid, .socket = wake.goroutine.id, .goroutine = wake.waker_id};
  if (wake.waker_id != 0) add(std::as_bytes(std::span(&record, 1)));
}

void SocketReader::check_sockets(uint64_t now_ns, bool is_urgent) {
  if (!is_urgent && now_ns < checked_ns_ + check_period_ns) return;
  checked_ns_ = now_ns;
  live_sockets_.reset();
  if (is_urgent ? !held_.empty() || tracker_.has_request_idle_since(now_ns)
                : tracker_.has_request_idle_since(now_ns - check_period_ns))
    live_sockets_ = list_sockets();
  listed_ns_ = kernel_clock_ns();
}

void SocketReader::advance(uint64_t read_ns, bool has_emptied_rings) {
  if (!has_emptied_rings && bytes_.size() < max_held_record_bytes) return;
  pass_on_before(read_ns - record_delay_ns);
  // From Linux 7.0 a task can be preempted inside a program, and its CPU skips that program until it goes on.
  const uint64_t skipped_count =
      programs_.count_skipped_runs("on_receive") + programs_.count_skipped_runs("on_send");
  if (std::exchange(skipped_run_count_, skipped_count) != skipped_count) tracker_.cut_all();
  tracker_.advance(read_ns - record_delay_ns);
}

uint64_t SocketReader::look_at_tasks() {
  return awaits_.look([this](int32_t tid) { return tracker_.has_requests(tid); });
}

void SocketReader::settle() {
  pass_on_before(UINT64_MAX);
  tracker_.settle();
}

void SocketReader::pass_on_before(uint64_t time_ns) {
  merge_runs(held_, spare_held_, &Held::time_ns);
  const auto later = std::ranges::lower_bound(held_, time_ns, {}, &Held::time_ns);
  for (const Held& each : std::span(held_.begin(), later)) {
    const std::string_view bytes = bytes_.view().substr(each.offset, each.size);
    pass_on(load<socket_record>(bytes.data()), bytes.substr(sizeof(socket_record)));
  }
  held_.erase(held_.begin(), later);
  std::erase_if(late_go_, [&](const auto& entry) { return entry.second < time_ns; });
  spare_bytes_.clear();
  for (Held& each : held_) {
    const uint32_t offset = std::exchange(each.offset, static_cast<uint32_t>(spare_bytes_.size()));
    spare_bytes_.append(bytes_.data() + offset, each.size);
  }
  std::swap(bytes_, spare_bytes_);
  if (live_sockets_ && time_ns > listed_ns_)
    tracker_.check_against(*std::exchange(live_sockets_, {}), checked_ns_, lost_until_ns_);
}

void SocketReader::pass_on(const socket_record& record, std::string_view rest) {
  const uint64_t time_ns = record.header.time_ns;
  // Another CPU can have noted an arrival since this one read the clock.
  const uint64_t last_arrival_ns = std::min<uint64_t>(record.last_arrival_ns, time_ns);
  SocketCall call = {
      {static_cast<uint32_t>(record.pid), static_cast<uint32_t>(record.tid), record.header.cpu},
      time_ns,
      std::min<uint64_t>(record.first_arrival_ns, last_arrival_ns),
      last_arrival_ns,
      record.goroutine};
  if (const auto late = late_go_.find(call.thread.pid);
      late != late_go_.end() && call.goroutine == 0 && time_ns < late->second)
    call.goroutine = SocketCall::unknown_goroutine;
  call.thread.set_thread_name({record.name, sizeof record.name});
  const uint8_t kind = record.header.kind, flags = record.header.flags;
  const RequestTracker::Sleeps sleeps = {record.sleep_count, record.idle_ns};
  if (kind == RECORD_GOROUTINE_WAKE) return tracker_.wake(call, record.socket);
  if (kind == RECORD_CONNECT) return tracker_.connect(record.socket, call, sleeps);
  if (kind == RECORD_CLOSE) return tracker_.close(record.socket, call);
  if (kind == RECORD_PYTHON_TASK) {
    return tracker_.add_awaits(record.socket, call, [&](std::string_view peer, uint64_t read_ns) {
      return awaits_.take(record.pid, load<uint64_t>(rest.data()), {record.socket, peer, read_ns, time_ns});
    });
  }
  if (kind == RECORD_ENDPOINTS) {
    const bool is_server = (flags & SOCKET_IS_SERVER) != 0;
    return tracker_.describe(record.socket, call,
                             {endpoints_of(load<endpoints>(rest.data()), is_server), is_server,
                              (flags & SOCKET_IS_NEW) != 0, (flags & SOCKET_USES_IO_URING) != 0});
  }
  if ((flags & SOCKET_LACKS_BYTES) != 0) rest = {};
  tracker_.transfer(
      {record.socket, call, {rest, record.size - rest.size()}, kind == RECORD_SEND, record.sequence, sleeps});
}

Endpoints SocketReader::endpoints_of(const endpoints& given, bool is_server) const {
  Endpoints result = {.peer = names_of(given.peer).peer};
  std::string client;
  if (given.peer.kind == OBJECT_UNIX) {
    client = fmt::format("{} {}", given.client_socket, salt_);
  } else {
    result.port = is_server ? given.local_port : ntohs(given.peer.port);
    client = is_server ? result.peer : endpoint_text(given.peer.kind, given.local_address, given.local_port);
  }
  result.link = std::hash<std::string>()(client) + result.port;
  return result;
}

}  // namespace weft::capture
