#include "formats/perfdata/schema.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/ftrace/printer.hpp"
#include "formats/ftrace/type_maker.hpp"
#include "formats/known_events/known_events.hpp"
#include "formats/perfdata/event_names.hpp"
#include "formats/perfdata/limits.hpp"
#include "model/meaning.hpp"
#include "model/types.hpp"

namespace weft::perfdata {
namespace {

Field decoded(std::string name, const TypePointer& type, size_t slot) {
  return {std::move(name), type, {model::Place::decoded, static_cast<uint32_t>(slot)}};
}

/// Whether only some of a tracepoint's hits were recorded. The kernel ignores a period if it is to report
/// one.
bool is_thinned(const Attribute& attribute) {
  return attribute.has_frequency || (attribute.period > 1 && !attribute.has(PERF_SAMPLE_PERIOD));
}

/// A switch says whether its thread was preempted from Linux 4.17.
bool tells_preemption(std::string_view release) {
  const std::optional<uint64_t> major = leading_number(take_until(release, '.'));
  return !major ||
         std::pair(*major, leading_number(release).value_or(0)) >= std::pair<uint64_t, uint64_t>(4, 17);
}

class SchemaBuilder {
 public:
  SchemaBuilder(const Recording& recording, model::Trace& trace, Schema& schema)
      : recording_(recording),
        description_(recording.description),
        trace_(trace),
        schema_(schema),
        types_(description_.kernel) {}

  void add_samples(size_t index, const std::shared_ptr<const ftrace::KernelTables>& tables) {
    const Attribute& attribute = description_.attributes.all[index];
    const bool is_tracepoint = attribute.type == PERF_TYPE_TRACEPOINT;
    // The members of a group that only its leader samples have no period.
    const bool could_have_samples = attribute.period != 0 && (is_tracepoint || is_clock(attribute));
    if (!recording_.uses[index].has_samples && !could_have_samples) return;
    EventType& type = add_type(attribute);
    SampleKind& kind = schema_.samples[index] = {.type = &type};
    is_tracepoint ? describe_tracepoint(attribute, tables, type) : describe_counter(attribute, type);
    std::vector<Field>& more = is_tracepoint ? type.context : type.fields;
    size_t slot = first_extra_slot;
    for (size_t extra = 0; extra < std::size(extra_fields); ++extra) {
      const ExtraField& field = extra_fields[extra];
      // A clock or a tracepoint accesses no memory, but perf asks for these with every copy of a stack.
      const bool is_of_access = (field.sample_bits & (PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC)) != 0;
      if (!attribute.has(field.sample_bits) || (is_of_access && (is_tracepoint || is_clock(attribute))))
        continue;
      kind.extras.push_back(extra);
      more.push_back(decoded(field.name, field.is_hexadecimal ? schema_.address : schema_.number, slot++));
    }
    add_counters(recording_.uses[index], slot, type, more);
    kind.counter_count = recording_.uses[index].counters.size();
    kind.own_counter = recording_.uses[index].own_counter;
    kind.has_stacks = attribute.has(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER) ||
                      (!is_tracepoint && attribute.has(PERF_SAMPLE_IP));
    if (kind.has_stacks) add_stacks(attribute, type);
    if (attribute.has(PERF_SAMPLE_BRANCH_STACK))
      warn(fmt::format("the branches in the samples of {} are not read", type.name));
  }

  void add_switches() {
    const auto& all = description_.attributes.all;
    const auto found = std::ranges::find_if(all, &Attribute::has_switches);
    const Attribute& attribute = found != all.end() ? *found : all[0];
    const bool has_preemption = tells_preemption(description_.kernel_release);
    const auto add = [&](bool has_end) {
      EventType& type = add_type(attribute);
      type.name = "cpu:switch";
      type.fields.push_back(decoded("is_out", schema_.flag, is_out_slot));
      if (has_preemption) type.fields.push_back(decoded("is_preempted", schema_.flag, is_preempted_slot));
      if (has_end) type.fields.push_back(decoded("has_ended", schema_.flag, has_ended_slot));
      return &type;
    };
    if (has_preemption && attribute.has(PERF_SAMPLE_TIME)) schema_.own_switch = add(true);
    schema_.bare_switch = add(false);
  }

  void declare_meanings() {
    known_events::declare(trace_);
    trace_.coverage.marks_recorded_threads = schema_.own_switch != nullptr;
    trace_.coverage.narrow(recording_.whole_from_ns, recording_.whole_until_ns);
    for (EventType* const type : thinned_) {
      model::Meaning& meaning = model::declare_meaning(*type);
      if (meaning.is_switch() && schema_.own_switch == nullptr) trace_.coverage.is_throughout = false;
      if (std::exchange(meaning.role, model::Role::none) == model::Role::none) continue;
      warn(fmt::format("it has only a sample of {}, which is therefore not analysed; record with -c 1",
                       type->name));
    }
  }

 private:
  void warn(std::string message, bool is_damage = false) {
    trace_.warnings.push_back({trace_.info.path, {}, std::move(message), is_damage});
  }

  EventType& add_type(const Attribute& attribute) {
    EventType& type = trace_.event_types.emplace_back();
    type.has_time = attribute.has(PERF_SAMPLE_TIME);
    type.roles.pid = decoded("pid", schema_.thread_id, pid_slot);
    type.roles.tid = decoded("tid", schema_.thread_id, tid_slot);
    return type;
  }

  void describe_tracepoint(const Attribute& attribute,
                           const std::shared_ptr<const ftrace::KernelTables>& tables, EventType& type) {
    const auto found = description_.formats.find(attribute.config);
    if (found == description_.formats.end()) {
      type.name = fmt::format("tracepoint:{}", attribute.config);
      type.fields.push_back(types_.field_of(
          {.name = "record", .kind = ftrace::FieldKind::bytes, .storage = ftrace::Storage::tail}));
      if (!description_.is_cut)
        warn(fmt::format("it has no format for {}, whose records are shown as bytes", type.name), true);
      return;
    }
    const ftrace::EventFormat& format = *found->second;
    type.name = format.full_name();
    if (is_thinned(attribute)) {
      type.context.push_back(decoded("period", schema_.number, period_slot));
      thinned_.push_back(&type);
    }
    if (!attribute.has(PERF_SAMPLE_RAW)) return;
    field_count_ += format.fields.size() + format.common_fields.size();
    if (field_count_ > max_total_fields) {
      throw Error(E2BIG, fmt::format("cannot read '{}'", trace_.info.path),
                  fmt::format("its tracepoints have more than {} fields", max_total_fields), "record fewer");
    }
    for (const ftrace::Field& field : format.fields) type.fields.push_back(types_.field_of(field));
    for (const ftrace::Field& field : format.common_fields) {
      if (field.name != "common_pid" && field.name != "common_type")
        type.context.push_back(types_.field_of(field));
    }
    type.printer = ftrace::make_printer(found->second, tables);
  }

  void describe_counter(const Attribute& attribute, EventType& type) {
    const bool is_fault =
        attribute.type == PERF_TYPE_SOFTWARE && attribute.config == PERF_COUNT_SW_PAGE_FAULTS;
    const std::string counted = "cpu:" + counted_name(attribute);
    type.name = is_clock(attribute) ? "cpu:sample" : is_fault ? "cpu:page_fault" : counted;
    // Events of one name are added up, so two that count the same must have different ones.
    for (size_t copy = 1; counts_again(type.name, attribute); ++copy)
      type.name = copy == 1 ? counted : fmt::format("{}_{}", counted, copy);
    counters_.emplace(type.name, &attribute);
    if (attribute.has(PERF_SAMPLE_IP)) type.fields.push_back(decoded("ip", schema_.address, ip_slot));
    type.fields.push_back(
        decoded(type.name == "cpu:sample" ? "period_ns" : "period", schema_.number, period_slot));
    type.fields.push_back(decoded("in_kernel", schema_.flag, in_kernel_slot));
  }

  bool counts_again(const std::string& name, const Attribute& attribute) const {
    const auto [first, last] = counters_.equal_range(name);
    return std::any_of(first, last, [&](const auto& entry) {
      const Attribute& other = *entry.second;
      const bool is_of_same_cores =
          other.type == attribute.type && other.config >> 32 == attribute.config >> 32;
      return is_of_same_cores && ((!other.excludes_user && !attribute.excludes_user) ||
                                  (!other.excludes_kernel && !attribute.excludes_kernel));
    });
  }

  /// The first counter is the event's own, and gives its period.
  void add_counters(const EventUse& use, size_t slot, const EventType& type,
                    std::vector<Field>& fields) const {
    for (size_t index = 1; index < use.counters.size(); ++index) {
      const auto& all = description_.attributes.all;
      std::string name =
          use.counters[index] < all.size() ? counted_name(all[use.counters[index]]) : "counter";
      std::ranges::replace_if(name, [](char letter) { return letter == '-' || letter == '.'; }, '_');
      if (type.find(name) != nullptr) name += fmt::format("_{}", index);
      fields.push_back(decoded(std::move(name), schema_.counter, slot + index - 1));
    }
  }

  void add_stacks(const Attribute& attribute, EventType& type) const {
    const auto add = [&](Field& role, const std::string& name, Slot slot, Slot flags_slot) {
      type.context.push_back(role = decoded(name, schema_.stack, slot));
      type.context.push_back(decoded(name + "_flags", schema_.stack_flags, flags_slot));
    };
    if (!attribute.excludes_kernel)
      add(type.roles.kernel_stack, "callstack_kernel", kernel_stack_slot, kernel_flags_slot);
    add(type.roles.user_stack, "callstack_user", user_stack_slot, user_flags_slot);
  }

  const Recording& recording_;
  const Description& description_;
  model::Trace& trace_;
  Schema& schema_;
  ftrace::TypeMaker types_;
  std::multimap<std::string, const Attribute*> counters_;
  std::vector<EventType*> thinned_;
  size_t field_count_ = 0;
};

}  // namespace

Schema::Schema(const Recording& recording, const std::shared_ptr<const ftrace::KernelTables>& tables,
               model::Trace& trace)
    : samples(recording.uses.size()),
      thread_id(model::integer_type(32, true)),
      number(model::integer_type(64, false)),
      counter(std::make_shared<Type>(Type{.kind = Kind::unsigned_integer, .bits = 64, .is_optional = true})),
      address(model::integer_type(64, false, false, 16)),
      flag(std::make_shared<Type>(Type{.kind = Kind::boolean, .bits = 8})),
      stack_flags(model::integer_type(8, false)),
      stack(model::array_type(address)) {
  SchemaBuilder builder(recording, trace, *this);
  for (size_t index = 0; index < samples.size(); ++index) builder.add_samples(index, tables);
  if (recording.has_switches) builder.add_switches();
  builder.declare_meanings();
}

}  // namespace weft::perfdata
