#include "capture/requests/request_writer.hpp"

#include <fmt/core.h>

#include "base/merge_runs.hpp"
#include "base/whole_number.hpp"
#include "capture/kernel_clock.hpp"
#include "capture/stacks/stack_fields.hpp"

namespace weft::capture {
namespace {

using ctf_writer::EventLayout;
using ctf_writer::FieldLayout;

FieldLayout number_named(const char* name, uint8_t size) { return {.name = name, .size = size}; }
FieldLayout text_named(const char* name) { return {name, ctf_writer::Shape::string}; }
FieldLayout flag_named(const char* name) {
  return {.name = name, .number = ctf_writer::Number::boolean, .size = 1};
}
FieldLayout link_field() { return {.name = "link", .number = ctf_writer::Number::hexadecimal}; }

EventLayout request_begin_layout(RequestKind kind) {
  return {.name = fmt::format("request:{}_begin", name_of(kind)),
          .fields = {number_named("key", 4), text_named("request"), number_named("port", 2),
                     text_named("peer"), number_named("queued_ns", 8), link_field()},
          .role = "keyed-begin"};
}

EventLayout request_end_layout(RequestKind kind) {
  return {.name = fmt::format("request:{}_end", name_of(kind)),
          .fields = {number_named("key", 4),
                     kind == RequestKind::http ? number_named("status", 2) : text_named("status"),
                     flag_named("closed"), flag_named("is_cut")},
          .role = "keyed-end"};
}

}  // namespace

void RequestWriter::gather(const ctf_writer::Origin& origin, uint64_t time_ns, LazyId& ids,
                           const auto& make_layout) {
  const bool has_goroutine = std::exchange(has_goroutine_, false);
  std::optional<ctf_writer::EventId>& id = ids[has_goroutine ? 1 : 0];
  if (!id) [[unlikely]] {
    EventLayout layout = make_layout();
    if (has_goroutine) layout.context.push_back(number_named("goroutine", 8));
    id = sink_.declare(layout);
  }
  const uint32_t offset = gathered_.empty() ? 0 : gathered_.back().offset + gathered_.back().size;
  gathered_.push_back({time_ns, origin, *id, offset, static_cast<uint32_t>(bytes_.size() - offset)});
}

void RequestWriter::put_goroutine(const SocketCall& call) {
  has_goroutine_ = call.goroutine != 0;
  if (has_goroutine_) bytes_.put(call.goroutine);
}

void RequestWriter::begin(const Exchange& request, const Endpoints& endpoints) {
  put_goroutine(request.asked);
  bytes_.put(request.id);
  bytes_.put_c_string(request.name);
  bytes_.put(endpoints.port);
  bytes_.put_c_string(endpoints.peer);
  bytes_.put(request.asked.time_ns - request.begin_ns);
  bytes_.put(endpoints.link);
  gather(request.asked.thread, request.begin_ns, begin_ids_[static_cast<size_t>(request.kind)],
         [&] { return request_begin_layout(request.kind); });
}

void RequestWriter::end(const Exchange& request, Ending ending, const SocketCall& last) {
  put_goroutine(last);
  bytes_.put(request.id);
  request.kind == RequestKind::http ? bytes_.put(whole_number<uint16_t>(request.status).value_or(0))
                                    : bytes_.put_c_string(request.status);
  bytes_.put(ending == Ending::closed);
  bytes_.put(ending == Ending::cut);
  // Streams are merged by time alone, so an end must be later than its beginning.
  gather(last.thread, std::max(last.time_ns, request.asked.time_ns + 1),
         end_ids_[static_cast<size_t>(request.kind)], [&] { return request_end_layout(request.kind); });
}

void RequestWriter::step(uint32_t request_id, const SocketCall& call, bool is_write) {
  put_goroutine(call);
  bytes_.put(request_id);
  bytes_.put(is_write);
  gather(call.thread, call.time_ns, step_id_, [] {
    return EventLayout{.name = "request:step", .fields = {number_named("key", 4), flag_named("is_write")}};
  });
}

void RequestWriter::await(uint32_t request_id, const SocketCall& call, const Await& await) {
  // The write may end the request.
  const uint64_t time_ns = call.time_ns - 1, last_ns = std::min(await.last_ns, time_ns);
  const StackFields stack = {std::as_bytes(std::span(await.stack))};
  std::vector<std::byte> stack_bytes(stack.size());
  stack.write(stack_bytes.data());
  bytes_.append(stack_bytes.data(), stack_bytes.size());
  bytes_.put(request_id);
  bytes_.put(last_ns - await.first_ns);
  bytes_.put(time_ns - last_ns);
  gather(call.thread, time_ns, await_id_, [] {
    EventLayout layout = {
        .name = "request:await",
        .fields = {number_named("key", 4), number_named("duration_ns", 8), number_named("ended_ns", 8)}};
    add_stack_fields(layout.context, "callstack_user");
    return layout;
  });
}

void RequestWriter::idle(const ctf_writer::Origin& thread, uint64_t time_ns) {
  gather(thread, time_ns, idle_id_, [] { return EventLayout{.name = "request:idle"}; });
}

void RequestWriter::call(const Exchange& exchange, const Endpoints& endpoints) {
  put_goroutine(exchange.asked);
  bytes_.put(exchange.owner_id);
  bytes_.put(exchange.id);
  bytes_.put_c_string(exchange.name);
  bytes_.put_c_string(endpoints.peer);
  bytes_.put(endpoints.link);
  gather(exchange.asked.thread, exchange.begin_ns, call_id_, [] {
    return EventLayout{.name = "request:call",
                       .fields = {number_named("key", 4), number_named("call", 4), text_named("request"),
                                  text_named("peer"), link_field()}};
  });
}

void RequestWriter::reply(const Exchange& exchange, const SocketCall& last) {
  bytes_.put(exchange.owner_id);
  bytes_.put(exchange.id);
  bytes_.put(last.time_ns - last.last_arrival_ns);
  gather(last.thread, std::max(last.time_ns, exchange.begin_ns + 1), reply_id_, [] {
    return EventLayout{
        .name = "request:reply",
        .fields = {number_named("key", 4), number_named("call", 4), number_named("queued_ns", 8)}};
  });
}

void RequestWriter::unpaired(Unpaired reason, const Endpoints& endpoints, const SocketCall& call) {
  bytes_.put_c_string(model::unpaired_names[static_cast<size_t>(reason)]);
  bytes_.put(endpoints.port);
  gather(call.thread, call.time_ns, unpaired_id_, [] {
    return EventLayout{.name = "request:unpaired", .fields = {text_named("reason"), number_named("port", 2)}};
  });
}

void RequestWriter::flush() {
  merge_runs(gathered_, spare_gathered_, &Gathered::time_ns);
  const uint64_t shift_ns = time_namespace_shift_ns();
  for (const Gathered& event : gathered_) {
    std::memcpy(sink_.add_event(event.origin, event.time_ns + shift_ns, event.id, event.size),
                bytes_.data() + event.offset, event.size);
  }
  gathered_.clear();
  bytes_.clear();
}

}  // namespace weft::capture
