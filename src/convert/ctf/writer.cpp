// Writes one CTF 1.8 trace in the recorder's layout, extended to values of any type and to events whose time,
// CPU or thread is not known.

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/units.hpp"
#include "convert/ctf/declarations.hpp"
#include "convert/ctf/field_encoder.hpp"
#include "convert/ctf/side_files.hpp"
#include "convert/ctf/streams.hpp"
#include "convert/recent_threads.hpp"
#include "formats/ctf/origin_names.hpp"
#include "formats/ctf_writer/tsdl.hpp"
#include "model/types.hpp"

namespace weft::convert {
namespace {

/// The events of one type can differ in these, and each combination is a class of its own.
enum Trait : uint8_t {
  has_kernel_stack = 1,
  has_user_stack = 2,
  has_cpu = 4,
  has_pid = 8,
  has_tid = 16,
  has_thread_name = 32,
  is_short = 64,  ///< The record ends before its fields do, so each is optional and of any length.
};

constexpr unsigned thread_traits = has_pid | has_tid | has_thread_name;

struct EventClass {
  unsigned traits = 0;
  ctf_writer::EventId id = 0;
  uint8_t stream_class = 0;
  FieldEncoder encoder;
};

/// An event's CPU, process and thread. `traits` says which of them are known.
struct EventOrigin {
  unsigned traits = 0;
  ctf_writer::Origin origin;
};

struct Plan {
  /// The traits that go in packets: those that the event's own contexts or fields do not carry.
  unsigned packet_traits = 0;
  const Field* stacks[2] = {};
  std::vector<EventClass> classes;
};

const char* uri_name_of(Purpose purpose) {
  constexpr const char* roles[] = {nullptr,     "span-begin", "span-end", "keyed-begin",
                                   "keyed-end", "counter",    "mark"};
  return roles[static_cast<size_t>(purpose)];
}

bool has_context(const EventType& type, const ctf::OriginNames& names) {
  return std::ranges::any_of(type.context, [&](const Field& context) {
    return std::ranges::count(names.contexts, context.name) != 0;
  });
}

bool has_context_or_field(const EventType& type, const ctf::OriginNames& names) {
  return has_context(type, names) || type.find(names.perf_field) != nullptr;
}

class CtfWriter final : public Writer {
 public:
  explicit CtfWriter(const Job& job)
      : job_(job),
        clock_(job.reader),
        trace_(*job.folder, job.path, ""),
        streams_(trace_, job.omissions),
        plans_(job.reader.event_types().size()),
        threads_(job.reader),
        early_count_(
            job.omissions.count("time", "moved later, as they go back to before the clock's origin")),
        timeless_count_(
            job.omissions.count("event", "no time is known, so babeltrace2 shows them at the time 0")),
        instance_count_(job.omissions.count("event", "the name of their trace.dat instance is left out")) {}

  void add(const Event& event) override {
    Plan& plan = plans_[event.type().index];
    if (plan.classes.empty()) [[unlikely]]
      start_plan(event.type(), plan);
    const auto& [known, origin] = locate(event, plan.packet_traits);
    unsigned traits = known;
    for (const size_t index : {0, 1}) {
      if (plan.stacks[index] != nullptr && event.value(*plan.stacks[index]).has_value())
        traits |= has_kernel_stack << index;
    }
    const EventClass* event_class = &class_of(event.type(), plan, traits);
    if (const size_t size = event_class->encoder.copied_bytes(event); size != 0) [[likely]]
      return event_class->encoder.copy(event, add_event(event, *event_class, origin, size));

    if (!event_class->encoder.encode(event, bytes_)) [[unlikely]] {
      event_class = &class_of(event.type(), plan, traits | is_short);
      event_class->encoder.encode(event, bytes_);
    }
    if (bytes_.size() > ctf_writer::max_event_bytes) [[unlikely]]
      return lose(event);
    std::copy_n(bytes_.data(), bytes_.size(), add_event(event, *event_class, origin, bytes_.size()));
  }

  void add(const Loss& loss) override {
    const bool is_uncounted = !loss.events && loss.packets == 0;
    if (is_uncounted)
      ++job_.omissions.count("gap", "the tracer did not count its loss, so each is one lost packet");
    const uint8_t stream_class = streams_.class_of({.has_time = has_time(),
                                                    .has_sequence_number = true,
                                                    .has_cpu = loss.cpu.has_value(),
                                                    .has_thread_name = false});
    const ctf_writer::Origin origin = {static_cast<uint32_t>(loss.pid.value_or(0)),
                                       static_cast<uint32_t>(loss.tid.value_or(0)),
                                       static_cast<uint32_t>(loss.cpu.value_or(0))};
    uint64_t begin_ns = from_origin(loss.begin_ns);
    streams_.find(stream_class, origin.cpu, begin_ns)
        .add_loss({origin, begin_ns, std::max(begin_ns, from_origin(loss.end_ns)), loss.events.value_or(0)},
                  is_uncounted ? 1 : loss.packets);
  }

  std::string finish() override {
    streams_.flush();
    std::string environment;
    for (const auto& [name, value] : result_environment(job_)) {
      if (name == c_identifier(name))
        environment += fmt::format("  {} = {};\n", name, ctf_writer::quoted(value));
    }
    for (const auto& [alias, name] : aliases_)
      environment += fmt::format("  weft_name_{} = {};\n", alias, ctf_writer::quoted(name));
    std::string text = ctf_writer::tsdl_head(" uint8_t stream_id;", environment);
    if (has_time()) text += declare_clock(clock_);
    if (streams_.classes().empty()) streams_.class_of({.has_time = has_time()});
    for (const ctf_writer::PacketShape& shape : streams_.classes()) text += declare_stream_class(shape);
    trace_.add_metadata(text + declarations_);
    write_side_files(job_, types_, has_kernel_stacks_, trace_);
    trace_.mark_complete();
    return {};
  }

 private:
  bool has_time() const { return !clock_.base.empty(); }

  uint64_t from_origin(int64_t time_ns) {
    const uint64_t count = has_time() ? clock_.count(time_ns) : 0;
    if (time_ns >= clock_.origin_ns) [[likely]]
      return count;
    ++early_count_;
    return 0;
  }

  /// Returns the address for the event's `size` bytes.
  [[gnu::always_inline]] std::byte* add_event(const Event& event, const EventClass& event_class,
                                              const ctf_writer::Origin& origin, size_t size) {
    if (!event.type().has_time && has_time()) ++timeless_count_;
    if (!event.instance().empty()) ++instance_count_;
    uint64_t time_ns = from_origin(event.time_ns());
    ctf_writer::StreamWriter& stream = streams_.find(event_class.stream_class, origin.cpu, time_ns);
    return stream.make_room(origin, time_ns, size).add_event(time_ns, event_class.id, size);
  }

  [[gnu::noinline]] void lose(const Event& event) {
    ++job_.omissions.count("event", fmt::format("larger than {}, so they are marked as lost",
                                                format_size(ctf_writer::max_event_bytes)));
    add({event.time_ns(), event.time_ns(), 1, 0, 0, event.cpu(), event.pid(), event.tid()});
  }

  [[gnu::noinline]] void start_plan(const EventType& type, Plan& plan) {
    types_.push_back(&type);
    plan.packet_traits = (has_context(type, ctf::cpu_names) ? 0 : has_cpu) |
                         (has_context_or_field(type, ctf::pid_names) ? 0 : has_pid) |
                         (has_context_or_field(type, ctf::tid_names) ? 0 : has_tid) |
                         (has_context(type, ctf::comm_names) ? 0 : has_thread_name);
    for (const size_t index : {0, 1}) plan.stacks[index] = stack_field(type, stack_kinds[index]);
  }

  /// The reference lasts until the next call.
  const EventOrigin& locate(const Event& event, unsigned packet_traits) {
    const std::optional<int64_t> tid = event.tid();
    if (packet_traits != (thread_traits | has_cpu) || !tid || !event.cpu())
      return origin_ = find_origin(event, packet_traits);
    EventOrigin& recent = threads_.find(event, *tid);
    if (recent.traits == 0) [[unlikely]]
      recent = find_origin(event, packet_traits);
    recent.origin.cpu = event.record().cpu;
    return recent;
  }

  static EventOrigin find_origin(const Event& event, unsigned packet_traits) {
    EventOrigin found;
    const auto take = [&](Trait trait, auto known, uint32_t& place) {
      if (!known) return;
      found.traits |= trait;
      place = static_cast<uint32_t>(*known);
    };
    if ((packet_traits & has_cpu) != 0) take(has_cpu, event.cpu(), found.origin.cpu);
    if ((packet_traits & has_pid) != 0) take(has_pid, event.pid(), found.origin.pid);
    if ((packet_traits & has_tid) != 0) take(has_tid, event.tid(), found.origin.tid);
    if ((packet_traits & has_thread_name) != 0) {
      const std::string_view name = event.comm();
      name.copy(found.origin.thread_name.data(), found.origin.thread_name.size() - 1);
      // A thread with no name stays in its CPU's stream.
      if (!name.empty() || (found.traits & has_tid) != 0) found.traits |= has_thread_name;
    }
    return found;
  }

  const EventClass& class_of(const EventType& type, Plan& plan, unsigned traits) {
    for (const EventClass& known : plan.classes) {
      if (known.traits == traits) return known;
    }
    return declare(type, plan, traits);
  }

  [[gnu::noinline]] const EventClass& declare(const EventType& type, Plan& plan, unsigned traits) {
    if (class_count_ > UINT16_MAX) {
      throw Error(EOVERFLOW, fmt::format("cannot add the event '{}' to the trace", type.name),
                  "a trace holds at most 65,536 kinds of event", "convert fewer, with -e");
    }
    const auto has = [&](unsigned trait) { return (traits & trait) != 0; };
    EventClass result = {traits, static_cast<ctf_writer::EventId>(class_count_++),
                         streams_.class_of({.has_time = has_time(),
                                            .has_cpu = has(has_cpu),
                                            .has_pid = has(has_pid),
                                            .has_tid = has(has_tid),
                                            .has_thread_name = has(has_thread_name)})};
    std::vector<Member> context;
    std::vector<Member> fields;
    const auto add = [&](std::vector<Member>& scope, const std::string& name, const Field& field,
                         TypePointer stored) {
      result.encoder.add(field, stored);
      scope.push_back({name, std::move(stored)});
    };
    const auto stored_type = [&](const Field& field) {
      if (!has(is_short)) return field.type;
      Type loose = *field.type;
      loose.is_optional = true;
      loose.length.reset();
      return TypePointer(std::make_shared<Type>(std::move(loose)));
    };

    std::vector<const Field*> others;
    for (const Field& field : type.context) {
      if (!is_stack(type, field)) others.push_back(&field);
    }
    const Field* flags[2] = {};
    for (const size_t index : {0, 1}) {
      const auto found = std::ranges::find(others, model::meaning_of(type).*stack_kinds[index].flags);
      if (!has(has_kernel_stack << index) || found == others.end()) continue;
      flags[index] = *found;
      others.erase(found);
    }
    for (const Field* field : others) {
      if (!has_selector(*stored_type(*field))) add(context, field->name, *field, stored_type(*field));
    }
    for (const size_t index : {0, 1}) {
      if (!has(has_kernel_stack << index)) continue;
      const Field& stack = *plan.stacks[index];
      add(fields, stack_kinds[index].context, stack, model::array_type(stack.type->element));
      if (flags[index] != nullptr) add(fields, flags[index]->name, *flags[index], stored_type(*flags[index]));
    }
    for (const Field* field : others) {
      if (has_selector(*stored_type(*field)))
        add(fields, "weft_context_" + field->name, *field, stored_type(*field));
    }
    for (const Field& field : type.fields) add(fields, field.name, field, stored_type(field));

    const char* const role = has_time() && !type.has_time ? "no-time" : uri_name_of(type.purpose);
    has_kernel_stacks_ = has_kernel_stacks_ || has(has_kernel_stack);
    declarations_ +=
        fmt::format("\nevent {{\n  id = {};\n  stream_id = {};\n  name = {};\n{}{}{}}};\n", result.id,
                    result.stream_class, ctf_writer::quoted(type.name),
                    role != nullptr ? fmt::format("  model.emf.uri = \"weft:{}\";\n", role) : "",
                    context.empty() ? "" : declare_scope("context", context, aliases_, job_.omissions),
                    declare_scope("fields", fields, aliases_, job_.omissions));
    return plan.classes.emplace_back(std::move(result));
  }

  const Job& job_;
  MergedClock clock_;
  ctf_writer::TraceWriter trace_;
  CtfStreams streams_;
  std::vector<Plan> plans_;
  RecentThreads<EventOrigin> threads_;
  EventOrigin origin_;
  std::vector<const EventType*> types_;
  size_t class_count_ = 0;
  std::string declarations_;
  Aliases aliases_;
  bool has_kernel_stacks_ = false;
  ByteBuffer bytes_;
  uint64_t& early_count_;
  uint64_t& timeless_count_;
  uint64_t& instance_count_;
};

}  // namespace

std::unique_ptr<Writer> make_ctf_writer(const Job& job) { return std::make_unique<CtfWriter>(job); }

}  // namespace weft::convert
