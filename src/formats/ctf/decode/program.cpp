#include "formats/ctf/decode/program.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "formats/ctf/decode/node_compiler.hpp"

namespace weft::ctf {
namespace {

/// Empty if its times cannot be held in 64 bits.
std::optional<ClockScale> scale_of(const ClockClass& clock) {
  if (clock.frequency_hz == 0 || clock.frequency_hz > INT64_MAX) {
    refuse(fmt::format("the clock '{}' has a frequency of {}", clock.name, clock.frequency_hz));
  }
  const auto frequency = static_cast<int64_t>(clock.frequency_hz);
  int64_t seconds = clock.offset_cycles / frequency;
  int64_t cycles = clock.offset_cycles % frequency;
  if (cycles < 0) {
    cycles += frequency;
    --seconds;
  }
  ClockScale scale{.frequency_hz = clock.frequency_hz};
  if (__builtin_add_overflow(seconds, clock.offset_seconds, &seconds) ||
      __builtin_mul_overflow(seconds, 1'000'000'000, &scale.origin_ns)) {
    return {};
  }
  scale.origin_ns = scale.to_ns(cycles);
  return scale;
}

/// A TSDL timestamp need not name its clock. It then uses the trace's only clock, or else counts nanoseconds.
ClockClass clock_named(const Metadata& metadata, const std::string& id) {
  if (metadata.is_tsdl && id.empty()) {
    return metadata.clocks.size() == 1 ? metadata.clocks[0] : ClockClass{.name = "default"};
  }
  for (const ClockClass& clock : metadata.clocks) {
    if (clock.id == id) return clock;
  }
  refuse(fmt::format("the clock '{}' has not been declared", id));
}

Clock describe(const ClockClass& clock, std::string_view tracer) {
  // `perf data convert --tod` names the real clock only in the description, and makes up a UUID.
  if (tracer == "perf" && clock.offset_cycles != 0 && !clock.description.empty())
    return {.base = clock.description == "boottime" ? "boot" : clock.description, .counts_from_epoch = true};
  // LTTng's clock offset is always from the Unix epoch, though its TSDL does not say so.
  return {.base = clock.name.empty() ? "default" : clock.name,
          .identity = clock.identity,
          .counts_from_epoch = clock.counts_from_epoch || tracer.starts_with("lttng")};
}

std::optional<size_t> integer_member(const Node& structure, std::string_view name) {
  for (size_t index = 0; index < structure.children.size(); ++index) {
    const Member& member = structure.type->members[index];
    const bool is_integer =
        member.type->kind == Kind::unsigned_integer || member.type->kind == Kind::signed_integer;
    if (member.name == name && is_integer) return index;
  }
  return {};
}

bool has_role(const Node& node, Role role) {
  return (node.roles & bit_of(role)) != 0 ||
         std::any_of(node.children.begin(), node.children.end(),
                     [&](const Node& child) { return has_role(child, role); });
}

Purpose purpose_of(std::string_view model_uri) {
  static constexpr std::pair<std::string_view, Purpose> purposes[] = {
      {"weft:span-begin", Purpose::span_begin},   {"weft:span-end", Purpose::span_end},
      {"weft:keyed-begin", Purpose::keyed_begin}, {"weft:keyed-end", Purpose::keyed_end},
      {"weft:counter", Purpose::counter},         {"weft:mark", Purpose::mark}};
  for (const auto& [uri, purpose] : purposes) {
    if (uri == model_uri) return purpose;
  }
  return Purpose::instant;
}

void index_events(StreamPlan& plan) {
  for (const auto& [id, event] : plan.events) {
    if (id > 1024 + 4 * plan.events.size()) break;
    plan.dense_events.resize(id + 1);
    plan.dense_events[id] = &event;
  }
  // Without an id in the header, every event is of the only class, whatever id that has.
  if (plan.events.size() == 1 && !has_role(plan.event_header, Role::event_class_id)) {
    plan.dense_events = {&plan.events.begin()->second};
  }
}

class ProgramBuilder {
 public:
  ProgramBuilder(Program& program, std::deque<EventType>& types)
      : program_(program), metadata_(program.metadata), types_(types), compiler_(metadata_) {}

  void build() {
    program_.problems = metadata_.left_out;
    compiler_.compile(Scope::packet_header, metadata_.packet_header, program_.packet_header);
    std::map<uint64_t, std::vector<const EventClass*>> events;
    for (const EventClass& event : metadata_.events) {
      events[event.stream_class_id.value_or(metadata_.streams.empty() ? 0 : metadata_.streams[0].id)]
          .push_back(&event);
    }
    for (const StreamClass& stream : metadata_.streams) {
      add_stream(stream, events[stream.id]);
      events.erase(stream.id);
    }
    for (const auto& [id, orphans] : events) {
      leave_out(*orphans[0], fmt::format("its stream class, {}, has not been declared", id));
    }
    if (types_.empty() && !program_.problems.empty()) refuse(program_.problems[0]);
    program_.register_count = compiler_.register_count();
  }

 private:
  void add_stream(const StreamClass& stream, const std::vector<const EventClass*>& events) {
    const auto [entry, is_new] = program_.streams.try_emplace(stream.id);
    if (!is_new) refuse(fmt::format("two stream classes have the id {}", stream.id));
    StreamPlan& plan = entry->second;
    compiler_.compile(Scope::packet_context, stream.packet_context, plan.packet_context);
    compiler_.compile(Scope::event_header, stream.event_header, plan.event_header);
    if (const auto& id = metadata_.is_tsdl ? compiler_.mapped_clock() : stream.clock) {
      set_clock(clock_named(metadata_, *id), plan);
    }
    program_.has_packet_sizes = program_.has_packet_sizes ||
                                has_role(plan.packet_context, Role::total_bits) ||
                                has_role(plan.packet_context, Role::content_bits);
    plan.packets_set_clock = !metadata_.is_tsdl && has_role(plan.packet_context, Role::clock);
    plan.cpu_member = integer_member(plan.packet_context, "cpu_id");
    plan.pid_member = integer_member(plan.packet_context, "pid");
    plan.tid_member = integer_member(plan.packet_context, "tid");

    for (const EventClass* event : events) {
      try {
        add_event(stream, *event, plan);
      } catch (const Error& error) {
        if (compiler_.is_over_limit()) throw;
        leave_out(*event, error.problem());
      }
    }
    // Only now is it known which of the header's fields the events need.
    plan.shortcut = find_shortcut(plan.event_header);
    index_events(plan);
  }

  void set_clock(const ClockClass& clock, StreamPlan& plan) {
    plan.has_clock = true;
    const std::optional<ClockScale> scale = scale_of(clock);
    plan.clock = scale.value_or(ClockScale{.frequency_hz = clock.frequency_hz});
    if (!scale) {
      program_.problems.push_back(
          fmt::format("the offset of the clock '{}' is more than 292 years, and is not added", clock.name));
    }
    if (!program_.clock.base.empty()) return;
    program_.clock = describe(clock, metadata_.environment_entry("tracer_name"));
    program_.clock.origin_ns = plan.clock.origin_ns;
    if (!scale) program_.clock.counts_from_epoch = false;
  }

  void add_event(const StreamClass& stream, const EventClass& event, StreamPlan& plan) {
    if (plan.events.contains(event.id))
      refuse(fmt::format("an earlier event class has its id, {}", event.id));
    std::array<Node, 3> scopes;
    compiler_.compile(Scope::common_context, stream.common_context, scopes[0]);
    compiler_.compile(Scope::specific_context, event.context, scopes[1]);
    compiler_.compile(Scope::payload, event.payload, scopes[2]);
    compiler_.count_fields(plan.packet_context.children.size() + plan.packet_context.source->weight);
    EventType& type = types_.emplace_back();
    type.name = event.name.empty() ? fmt::format("event_{}", event.id) : event.name;
    type.purpose = purpose_of(event.model_uri);
    type.has_time = plan.has_clock && event.model_uri != "weft:no-time";
    plan_event(scopes, plan, compiler_.is_weft(), type, plan.events[event.id]);
  }

  void leave_out(const EventClass& event, std::string_view reason) {
    program_.problems.push_back(fmt::format("the event '{}' cannot be read: {}", event.name, reason));
  }

  Program& program_;
  const Metadata& metadata_;
  std::deque<EventType>& types_;
  NodeCompiler compiler_;
};

}  // namespace

Program::Program(Metadata source, std::deque<EventType>& types) : metadata(std::move(source)) {
  ProgramBuilder(*this, types).build();
}

void Program::extend(Metadata longer, std::deque<EventType>& types) {
  std::deque<EventType> all_types;
  Program whole(std::move(longer), all_types);
  if (streams.size() != 1 || whole.streams.size() != 1 || whole.metadata.streams[0].common_context) {
    refuse("its stream classes are not those that weft writes");
  }
  StreamPlan& stream = streams.begin()->second;
  // Nodes point to their classes, so those are kept too.
  std::set<uint64_t> added_ids;
  for (size_t index = metadata.events.size(); index < whole.metadata.events.size(); ++index) {
    added_ids.insert(metadata.events.emplace_back(whole.metadata.events[index]).id);
  }
  for (auto& [id, event] : whole.streams.begin()->second.events) {
    if (stream.events.contains(id) || !added_ids.contains(id)) continue;
    event.type = &types.emplace_back(*event.type);
    stream.events[id] = std::move(event);
  }
  stream.dense_events.clear();
  index_events(stream);
  register_count = std::max(register_count, whole.register_count);
}

}  // namespace weft::ctf
