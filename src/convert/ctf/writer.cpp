// One CTF 1.8 trace in the recorder's layout, widened to values of any type and to events whose time, CPU or
// thread is not known.

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/units.hpp"
#include "convert/ctf/declarations.hpp"
#include "convert/ctf/side_files.hpp"
#include "convert/ctf/streams.hpp"
#include "formats/ctf_writer/tsdl.hpp"
#include "model/encoding.hpp"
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

struct EventClass {
  struct Step {
    const Field* field;
    TypePointer type;
    unsigned integer_bytes;  ///< 0 for anything but a plain integer.
  };

  unsigned traits = 0;
  ctf_writer::EventId id = 0;
  uint8_t stream_class = 0;
  std::vector<Step> steps;
};

struct Plan {
  /// The traits that packets can carry. Where a context names the thread, as LTTng's do, they need not.
  unsigned packet_traits = 0;
  const Field* stacks[2] = {};
  std::vector<EventClass> classes;
};

const char* role_of(Purpose purpose) {
  constexpr const char* roles[] = {nullptr,     "span-begin", "span-end", "keyed-begin",
                                   "keyed-end", "counter",    "mark"};
  return roles[static_cast<size_t>(purpose)];
}

class CtfWriter final : public Writer {
 public:
  explicit CtfWriter(const Job& job)
      : job_(job),
        clock_(job.reader),
        trace_(*job.folder, job.path, ""),
        streams_(trace_, job.omissions),
        plans_(job.reader.event_types().size()),
        timeless_count_(
            job.omissions.count("event", "no time is known, so babeltrace2 shows them at the time 0")),
        instance_count_(job.omissions.count("event", "the name of their trace.dat instance is left out")) {}

  void add(const Event& event) override {
    Plan& plan = plans_[event.type().index];
    if (plan.classes.empty()) [[unlikely]]
      start_plan(event.type(), plan);
    ctf_writer::Origin origin;
    const unsigned traits = find_traits(event, plan, origin);
    const EventClass* event_class = &class_of(event.type(), plan, traits);
    if (!encode(event, *event_class)) [[unlikely]] {
      event_class = &class_of(event.type(), plan, traits | is_short);
      encode(event, *event_class);
    }
    if (bytes_.size() > ctf_writer::max_event_bytes) [[unlikely]] {
      ++job_.omissions.count("event", fmt::format("larger than {}, so they are marked as lost",
                                                  format_size(ctf_writer::max_event_bytes)));
      return add({event.time_ns(), event.time_ns(), 1, 0, 0, event.cpu(), event.pid(), event.tid()});
    }
    timeless_count_ += has_time() && !event.type().has_time ? 1 : 0;
    instance_count_ += event.instance().empty() ? 0 : 1;
    uint64_t time_ns = from_origin(event.time_ns());
    ctf_writer::StreamWriter& stream = streams_.find(event_class->stream_class, origin.cpu, time_ns);
    std::byte* const to =
        stream.make_room(origin, time_ns, bytes_.size()).add_event(time_ns, event_class->id, bytes_.size());
    std::copy_n(bytes_.data(), bytes_.size(), to);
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
    for (const auto& [name, value] : merged_environment(job_.reader)) {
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
    ++job_.omissions.count("time", "moved later, as they go back to before the clock's origin");
    return 0;
  }

  void start_plan(const EventType& type, Plan& plan) {
    types_.push_back(&type);
    const auto unless_found = [&](std::initializer_list<const char*> names, const char* field, Trait trait) {
      const auto is_context = [&](const Field& context) {
        return std::ranges::count(names, context.name) != 0;
      };
      return std::ranges::any_of(type.context, is_context) ||
                     (field != nullptr && type.find(field) != nullptr)
                 ? 0U
                 : unsigned{trait};
    };
    plan.packet_traits = unless_found({"cpu_id"}, nullptr, has_cpu) |
                         unless_found({"pid", "vpid"}, "perf_pid", has_pid) |
                         unless_found({"tid", "vtid"}, "perf_tid", has_tid) |
                         unless_found({"procname"}, nullptr, has_thread_name);
    for (const size_t index : {0, 1}) plan.stacks[index] = stack_field(type, stack_kinds[index]);
  }

  static unsigned find_traits(const Event& event, const Plan& plan, ctf_writer::Origin& origin) {
    unsigned traits = 0;
    const auto take = [&](Trait trait, auto known, uint32_t& place) {
      if (!known) return;
      traits |= trait;
      place = static_cast<uint32_t>(*known);
    };
    if ((plan.packet_traits & has_cpu) != 0) take(has_cpu, event.cpu(), origin.cpu);
    if ((plan.packet_traits & has_pid) != 0) take(has_pid, event.pid(), origin.pid);
    if ((plan.packet_traits & has_tid) != 0) take(has_tid, event.tid(), origin.tid);
    if ((plan.packet_traits & has_thread_name) != 0) {
      const std::string_view name = event.comm();
      name.copy(origin.thread_name.data(), origin.thread_name.size() - 1);
      // A thread with no name stays in its CPU's stream.
      if (!name.empty() || (traits & has_tid) != 0) traits |= has_thread_name;
    }
    for (const size_t index : {0, 1}) {
      if (plan.stacks[index] != nullptr && event.value(*plan.stacks[index]).has_value())
        traits |= has_kernel_stack << index;
    }
    return traits;
  }

  const EventClass& class_of(const EventType& type, Plan& plan, unsigned traits) {
    for (const EventClass& known : plan.classes) {
      if (known.traits == traits) return known;
    }
    return plan.classes.emplace_back(declare(type, plan, traits));
  }

  [[gnu::noinline]] EventClass declare(const EventType& type, const Plan& plan, unsigned traits) {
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
      const bool is_plain = model::is_integer(*stored) && !stored->is_optional;
      result.steps.push_back({&field, stored, is_plain ? model::encoded_bytes(*stored) : 0});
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
      const auto found =
          std::ranges::find(others, fmt::format("{}_flags", stack_kinds[index].context), &Field::name);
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

    const char* const role = has_time() && !type.has_time ? "no-time" : role_of(type.purpose);
    has_kernel_stacks_ = has_kernel_stacks_ || has(has_kernel_stack);
    declarations_ +=
        fmt::format("\nevent {{\n  id = {};\n  stream_id = {};\n  name = {};\n{}{}{}}};\n", result.id,
                    result.stream_class, ctf_writer::quoted(type.name),
                    role != nullptr ? fmt::format("  model.emf.uri = \"weft:{}\";\n", role) : "",
                    context.empty() ? "" : declare_scope("context", context, aliases_, job_.omissions),
                    declare_scope("fields", fields, aliases_, job_.omissions));
    return result;
  }

  bool encode(const Event& event, const EventClass& event_class) {
    bytes_.clear();
    for (const EventClass::Step& step : event_class.steps) {
      const Value value = event.value(*step.field);
      if (step.integer_bytes != 0 && value.has_value()) [[likely]] {
        model::store_integer(bytes_.room(sizeof(uint64_t)), value.bits(), step.integer_bytes);
        bytes_.advance(step.integer_bytes);
      } else if (!model::encode(value, *step.type, bytes_)) {
        return false;
      }
    }
    return true;
  }

  const Job& job_;
  MergedClock clock_;
  ctf_writer::TraceWriter trace_;
  CtfStreams streams_;
  std::vector<Plan> plans_;
  std::vector<const EventType*> types_;
  size_t class_count_ = 0;
  std::string declarations_;
  Aliases aliases_;
  bool has_kernel_stacks_ = false;
  ByteBuffer bytes_;
  uint64_t& timeless_count_;
  uint64_t& instance_count_;
};

}  // namespace

std::unique_ptr<Writer> make_ctf_writer(const Job& job) { return std::make_unique<CtfWriter>(job); }

}  // namespace weft::convert
