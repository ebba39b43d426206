#include "itrace/call_events.hpp"

#include <cstring>

#include "itrace/thread_stat.hpp"
#include "replay/log.hpp"

namespace weft::itrace {
namespace {

using ctf_writer::Shape;

/// Updates the thread's name and CPU from /proc, unless it has exited.
void read_origin(ctf_writer::Origin& origin) {
  if (const auto stat = ThreadStat::of(static_cast<pid_t>(origin.tid))) {
    origin.set_thread_name(stat->name);
    origin.cpu = stat->cpu;
  }
}

}  // namespace

CallEvents::CallEvents(capture::Output& output)
    : sink_(output.open_sink("itrace", {})),
      begin_id_(sink_.declare({.name = "itrace:call_begin",
                               .fields = {{"key"}, {"function", Shape::string}},
                               .role = "keyed-begin"})),
      end_id_(sink_.declare({.name = "itrace:call_end",
                             .fields = {{"key"}, {"instructions"}, {"end", Shape::string}},
                             .role = "keyed-end"})) {}

void CallEvents::begin(const TracedCall& call) {
  ctf_writer::Origin& origin = origins_[call.number];
  origin = {.pid = static_cast<uint32_t>(call.pid), .tid = static_cast<uint32_t>(call.tid)};
  read_origin(origin);
  add(begin_id_, origin, call.begin_ns,
      replay::Encoder().number<uint64_t>(call.number).bytes + call.function);
}

void CallEvents::end(const TracedCall& call) {
  ctf_writer::Origin origin = origins_[call.number];
  origins_.erase(call.number);
  origin.tid = static_cast<uint32_t>(call.tid);
  read_origin(origin);
  add(end_id_, origin, call.end_ns,
      replay::Encoder()
          .number<uint64_t>(call.number)
          .number(call.instructions)
          .bytes.append(replay::name_of(call.end)));
}

void CallEvents::add(ctf_writer::EventId id, const ctf_writer::Origin& origin, int64_t time_ns,
                     std::string fields) {
  // The last field of both events is a string, which needs its NUL.
  fields.push_back('\0');
  std::memcpy(sink_.add_event(origin, time_ns, id, fields.size()), fields.data(), fields.size());
}

}  // namespace weft::itrace
