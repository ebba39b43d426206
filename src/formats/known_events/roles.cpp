#include "formats/known_events/roles.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "formats/known_events/known_events.hpp"
#include "model/encoding.hpp"

namespace weft::known_events {
namespace {

using model::Meaning;
using model::Role;

struct KnownEvent {
  std::string_view name;
  Role role;
  std::string_view lttng_name;
};

constexpr KnownEvent table[] = {
    {"sched:sched_switch", Role::cpu_switch, "sched_switch"},
    {"sched:sched_waking", Role::waking, "sched_waking"},
    {"sched:sched_wakeup", Role::wakeup, "sched_wakeup"},
    {"sched:sched_wakeup_new", Role::birth, "sched_wakeup_new"},
    {"sched:sched_migrate_task", Role::migration, "sched_migrate_task"},
    {"sched:sched_process_fork", Role::fork, "sched_process_fork"},
    {"sched:sched_process_exec", Role::exec, "sched_process_exec"},
    {"sched:sched_process_exit", Role::exit, "sched_process_exit"},
    {"power:cpu_frequency", Role::cpu_frequency, "power_cpu_frequency"},
    {"power:cpu_idle", Role::cpu_idle, "power_cpu_idle"},
    {"raw_syscalls:sys_enter", Role::syscall_entry},
    {"raw_syscalls:sys_exit", Role::syscall_exit},
    {"ftrace:kernel_stack", Role::stack_record},
    {"ftrace:user_stack", Role::stack_record},
    {"ftrace:funcgraph_entry", Role::span_begin},
    {"ftrace:funcgraph_exit", Role::span_end},

    {"stack:switch", Role::switch_stack},
    {"stack:waiting", Role::waiting_stack},
    {"stack:waking", Role::waking_stack},
    {"stack:interrupt", Role::interrupt_stack},
    {"cpu:switch", Role::own_switch},
    {"cpu:sample", Role::sample},
    {"cpu:page_fault", Role::page_fault},
    {"weft:crash", Role::crash},
    {"weft:cgroup", Role::membership},
    {"weft:throttled", Role::throttled},
    {"weft:quota", Role::quota_release},
    {"weft:resume", Role::resume},
    {"weft:checkpoint", Role::checkpoint},
    {"weft:span_counts", Role::span_counts},
    {"weft:detail", Role::detail},
    {"weft:omit_thread", Role::omit_thread},
    {"request:step", Role::request_step},
    {"request:await", Role::request_await},
    {"request:idle", Role::thread_idle},
    {"request:call", Role::upstream_call},
    {"request:reply", Role::upstream_reply},
    {"request:unpaired", Role::unpaired},
    {"go:running", Role::goroutine_running},
    {"go:runnable", Role::goroutine_runnable},
    {"go:waiting", Role::goroutine_waiting},
    {"go:stopped", Role::goroutine_stopped},
    {"go:wake", Role::goroutine_wake},
    {"process:start", Role::process_start},
    {"process:exec", Role::process_exec},
    {"process:exit", Role::process_exit},
};

/// Those that weft's BPF source adds to the scheduler's events.
constexpr std::string_view bpf_contexts[] = {"pid",     "tid",      "procname",  "wait_site",
                                             "syscall", "futex",    "is_compat", "futex_is_private",
                                             "held_ns", "by_signal"};

/// LTTng subtracts the real-time priorities.
constexpr int32_t lttng_priority_base = 100;

const Field* find_in(const std::vector<Field>& fields, std::string_view name) {
  const auto field = std::ranges::find(fields, name, &Field::name);
  return field != fields.end() && field->type ? &*field : nullptr;
}

/// Looks up an event's own fields, and takes only those of the right kind. A context may have the same name,
/// as LTTng's `pid` does, and is about another thread.
struct OwnFields {
  const EventType& type;

  const Field* integer(std::string_view name) const {
    const Field* const field = find_in(type.fields, name);
    return field != nullptr && model::is_integer(*field->type) ? field : nullptr;
  }
  const Field* text(std::string_view name) const {
    const Field* const field = find_in(type.fields, name);
    return field != nullptr && field->type->kind == Kind::string ? field : nullptr;
  }
  const Field* integers(std::string_view name) const {
    const Field* const field = find_in(type.fields, name);
    return field != nullptr && field->type->kind == Kind::array && model::is_integer(*field->type->element)
               ? field
               : nullptr;
  }
  /// LTTng says "tid" where the kernel says "pid".
  const Field* thread(const std::string& prefix) const {
    const Field* const tid = integer(prefix + "tid");
    return tid != nullptr ? tid : integer(prefix + "pid");
  }
};

/// The contexts that weft's BPF source adds to the scheduler's events and stacks.
void find_bpf_contexts(const EventType& type, Meaning& meaning) {
  const auto context = [&](std::string_view name) {
    const Field* const field = find_in(type.context, name);
    return field != nullptr && model::is_integer(*field->type) ? field : nullptr;
  };
  meaning.wait = {context("wait_site"), context("syscall"), context("is_compat"), context("futex"),
                  context("futex_is_private")};
  meaning.held_ns = context("held_ns");
  meaning.by_signal = context("by_signal");
}

bool has_bpf_contexts(const Meaning& meaning) {
  return meaning.wait.site || meaning.held_ns || meaning.by_signal;
}

bool find_quota_fields(const OwnFields& own, Meaning& meaning) {
  const model::QuotaMeaning& quota =
      meaning.quota = {own.text("cgroup"),        own.integer("quota_ns"),  own.integer("period_ns"),
                       own.integer("from_ns"),    own.integer("until_ns"),  own.integer("member_pid"),
                       own.integer("longest_ns"), own.integer("margin_ns"), own.integer("is_certain")};
  const bool is_of_thread = meaning.role == Role::throttled;
  meaning.tid = own.integer(is_of_thread ? "tid" : "member_tid");
  return meaning.tid && quota.cgroup && quota.quota_ns && quota.period_ns &&
         (is_of_thread ? quota.from_ns && quota.until_ns
                       : quota.pid && quota.longest_ns && quota.margin_ns && quota.is_certain);
}

bool find_count_fields(const OwnFields& own, model::CountsMeaning& counts) {
  counts = {own.text("name"),        own.integer("period_ns"),  own.integer("is_total"),
            own.integer("min_ns"),   own.integer("max_ns"),     own.integers("histogram"),
            own.integer("slow"),     own.integer("tail_calls"), own.integer("cut"),
            own.integer("unpaired"), own.integer("open"),       own.integers("open_for_ns"),
            own.text("request")};
  return counts.name && counts.period_ns && counts.is_total && counts.min_ns && counts.max_ns &&
         counts.histogram && counts.slow && counts.tail_calls && counts.cut && counts.unpaired &&
         counts.open && counts.open_for_ns && counts.request;
}

/// Returns whether the event has those of its role. Only then does it keep any.
bool find_request_fields(const OwnFields& own, Meaning& meaning) {
  const model::RequestMeaning found = {own.integer("key"),
                                       own.text("request"),
                                       own.text("peer"),
                                       own.integer("port"),
                                       find_in(own.type.fields, "status"),
                                       own.integer("queued_ns"),
                                       own.integer("link"),
                                       own.integer("call"),
                                       own.integer("is_write"),
                                       own.integer("closed"),
                                       own.integer("duration_ns"),
                                       own.integer("ended_ns")};
  const bool is_asking = found.name && found.peer && found.link;
  const bool is_complete = meaning.role == Role::span_begin ? is_asking && found.port && found.queued_ns
                           : meaning.role == Role::span_end
                               ? found.status && found.is_closed && own.integer("is_cut")
                           : meaning.role == Role::upstream_call ? is_asking && found.call
                           : meaning.role == Role::request_step  ? found.is_write != nullptr
                           : meaning.role == Role::request_await ? found.duration_ns && found.ended_ns
                                                                 : found.call && found.queued_ns;
  if (is_complete && found.key) meaning.request = found;
  const Field* const goroutine = find_in(own.type.context, "goroutine");
  if (goroutine != nullptr && model::is_integer(*goroutine->type)) meaning.goroutine.id = goroutine;
  return meaning.request.key != nullptr;
}

bool find_goroutine_fields(const OwnFields& own, Meaning& meaning) {
  const model::GoroutineMeaning& found = meaning.goroutine = {
      own.integer("goroutine"), own.integer("duration_ns"), own.integer("ended_ns"), own.integer("waker")};
  if (meaning.role == Role::goroutine_wake) return found.id && found.waker;
  meaning.tid = own.integer("thread_id");
  return found.id && found.duration_ns && found.ended_ns &&
         (meaning.tid || meaning.role == Role::goroutine_waiting || meaning.role == Role::goroutine_stopped);
}

/// Returns whether the event has the fields that its role cannot do without.
bool find_fields(const EventType& type, Meaning& meaning) {
  const OwnFields own = {type};
  switch (meaning.role) {
    case Role::cpu_switch:
      meaning.tid = own.thread("prev_");
      meaning.comm = own.text("prev_comm");
      meaning.priority = own.integer("prev_prio");
      meaning.state = own.integer("prev_state");
      meaning.next_tid = own.thread("next_");
      meaning.next_comm = own.text("next_comm");
      meaning.next_priority = own.integer("next_prio");
      return meaning.tid && meaning.state && meaning.next_tid;
    case Role::own_switch:
      meaning.is_out = own.integer("is_out");
      meaning.is_preempted = own.integer("is_preempted");
      meaning.has_ended = own.integer("has_ended");
      return meaning.is_out && meaning.is_preempted && meaning.has_ended;
    case Role::waking:
    case Role::wakeup:
    case Role::birth:
    case Role::waking_stack:
      meaning.tid = own.thread("");
      meaning.comm = own.text("comm");
      meaning.priority = own.integer("prio");
      meaning.cpu = own.integer("target_cpu");
      return meaning.tid != nullptr;
    case Role::switch_stack:
    case Role::waiting_stack:
      meaning.file = own.text("file");
      meaning.peer = own.text("peer");
      meaning.gil_holder = own.integer("gil_holder");
      meaning.state = own.integer("state");
      return meaning.role == Role::switch_stack || (meaning.state && meaning.wait.site);
    case Role::interrupt_stack:
    case Role::membership:
    case Role::omit_thread:
      meaning.tid = own.thread("");
      return meaning.role == Role::interrupt_stack || meaning.tid;
    case Role::throttled:
    case Role::quota_release:
      return find_quota_fields(own, meaning);
    case Role::migration:
      meaning.tid = own.thread("");
      meaning.from_cpu = own.integer("orig_cpu");
      meaning.cpu = own.integer("dest_cpu");
      return meaning.tid && meaning.cpu;
    case Role::syscall_entry:
      meaning.number = own.integer("id");
      meaning.arguments = find_in(type.fields, "args");
      return meaning.number != nullptr;
    case Role::syscall_exit:
      meaning.number = own.integer("id");
      meaning.result = own.integer("ret");
      return meaning.number && meaning.result;
    case Role::fork:
      meaning.tid = own.thread("child_");
      meaning.comm = own.text("child_comm");
      return meaning.tid != nullptr;
    case Role::exec:
      meaning.path = own.text("filename");
      return true;
    case Role::sample:
    case Role::page_fault:
      meaning.weight = own.integer(meaning.role == Role::sample ? "period_ns" : "period");
      meaning.in_kernel = own.integer("in_kernel");
      return true;
    case Role::cpu_frequency:
    case Role::cpu_idle:
      meaning.cpu = own.integer("cpu_id");
      meaning.value = own.integer("state");
      return meaning.cpu && meaning.value;
    case Role::span_counts:
      return find_count_fields(own, meaning.counts);
    case Role::detail:
      meaning.value = own.text("kept");
      meaning.number = own.integer("omitted_events");
      return meaning.value && meaning.number;
    case Role::request_step:
    case Role::request_await:
    case Role::upstream_call:
    case Role::upstream_reply:
      return find_request_fields(own, meaning);
    case Role::goroutine_running:
    case Role::goroutine_runnable:
    case Role::goroutine_waiting:
    case Role::goroutine_stopped:
    case Role::goroutine_wake:
      return find_goroutine_fields(own, meaning);
    case Role::unpaired:
      meaning.value = own.text("reason");
      meaning.request.port = own.integer("port");
      return meaning.value && meaning.request.port;
    case Role::process_start:
    case Role::process_exec:
    case Role::process_exit:
      meaning.tid = own.integer("process");
      meaning.next_tid = own.integer("parent");
      meaning.path = meaning.role == Role::process_exec ? own.text("command") : nullptr;
      return meaning.tid &&
             (meaning.role == Role::process_start ? meaning.next_tid != nullptr
                                                  : meaning.path || meaning.role == Role::process_exit);
    case Role::span_begin:
    case Role::span_end:
      meaning.span = {.pairing = model::Pairing::depth,
                      .name = "kernel",
                      .name_field = own.text("func") != nullptr ? own.text("func") : own.integer("func"),
                      .depth = own.integer("depth"),
                      .has_frame = false};
      return meaning.span.depth && (meaning.span.name_field || meaning.role == Role::span_end);
    case Role::crash:
      meaning.number = own.integer("signal");
      meaning.value = own.integer("address");
      return meaning.number != nullptr;
    case Role::resume:
      meaning.paused_ns = own.integer("paused_ns");
      return meaning.paused_ns != nullptr;
    default:
      return true;
  }
}

void declare_span(const EventType& type, bool is_keyed, model::SpanMeaning& span) {
  // Without "_begin" or "_end".
  span.name = type.name.substr(0, type.name.rfind('_'));
  // A program chooses the names of an event's own fields, so only contexts can say these things.
  span.token = find_in(type.context, "span_token");
  span.coroutine = find_in(type.context, "span_function");
  if (span.coroutine != nullptr && span.coroutine->type->kind != Kind::string) span.coroutine = nullptr;
  span.call_frame = find_in(type.context, "call_frame");
  span.goroutine = find_in(type.context, "goroutine");
  if (is_keyed) {
    span.pairing = model::Pairing::key;
    span.key = type.fields.data();
  } else if (span.call_frame != nullptr || span.goroutine != nullptr) {
    span.pairing = model::Pairing::call;
  }
  if (std::string_view function = span.name; take_prefix(function, "probe:")) {
    span.function = function;
    span.tail_call = find_in(type.fields, "tail_call");
  }
  span.has_frame = !is_keyed && !span.name.starts_with("kprobe:");
  span.is_instruction_trace = span.name == "itrace:call";
}

/// weft's tracepoints and probes say in the trace what they are for.
void declare_purpose(const EventType& type, Meaning& meaning) {
  const bool is_keyed = type.purpose == Purpose::keyed_begin || type.purpose == Purpose::keyed_end;
  if (type.purpose == Purpose::counter) {
    meaning.role = Role::counter;
    const Field* const value = find_in(type.fields, "value");
    if (value != nullptr && model::is_number(*value->type)) meaning.value = value;
  } else if (type.purpose == Purpose::mark || (is_keyed && type.fields.empty())) {
    meaning.role = Role::mark;
  } else if (type.purpose != Purpose::instant) {
    const bool is_begin = type.purpose == Purpose::span_begin || type.purpose == Purpose::keyed_begin;
    meaning.role = is_begin ? Role::span_begin : Role::span_end;
    declare_span(type, is_keyed, meaning.span);
    if (!is_keyed || !type.name.starts_with("request:") || !find_request_fields({type}, meaning)) return;
    meaning.span.is_cut = find_in(type.fields, "is_cut");
    meaning.span.is_served_at_read = meaning.span.name == "request:redis";
  }
}

/// A sample of some counter other than time, such as perf's "cpu:cycles".
bool declare_counter_sample(const EventType& type, Meaning& meaning) {
  const OwnFields own = {type};
  if (!type.name.starts_with("cpu:") || !own.integer("period") || !own.integer("in_kernel")) return false;
  meaning.role = Role::sample;
  meaning.value = own.integer("period");
  meaning.in_kernel = own.integer("in_kernel");
  return true;
}

void declare_contexts(EventType& type, Meaning& meaning) {
  for (Field& field : type.context) {
    const std::string_view name = field.name;
    if (name.starts_with("common_")) field.use = Field::Use::kernel_common;
    if (name.starts_with("_callstack_")) field.use = Field::Use::stack_length;
    if (name == "span_token" || name == "span_function") field.use = Field::Use::span_token;
    if (name == "callstack_user_flags") meaning.user_stack_flags = &field;
    if (name == "callstack_kernel_flags") meaning.kernel_stack_flags = &field;
    if (&field == meaning.user_stack_flags || &field == meaning.kernel_stack_flags)
      field.use = Field::Use::stack_flags;
  }
  // `perf data convert` puts the common fields among the event's own.
  const Field* const flags = type.find("common_flags");
  if (flags != nullptr && flags->type && model::is_integer(*flags->type)) meaning.interrupt_flags = flags;
}

}  // namespace

void declare_role(EventType& type, SwitchEvents switches) {
  Meaning& meaning = model::declare_meaning(type) = {};
  const std::string_view name = type.name;
  declare_contexts(type, meaning);
  meaning.is_kernel =
      type.printer || name.starts_with("cpu:") || name.find("syscall") != std::string_view::npos;
  meaning.needs_message = type.printer && name.starts_with("ftrace:");

  const auto* const known = std::ranges::find_if(
      table, [&](const KnownEvent& event) { return name == event.name || name == event.lttng_name; });
  if (known == std::end(table) && declare_counter_sample(type, meaning)) return;
  if (known == std::end(table) || name.empty()) return declare_purpose(type, meaning);
  meaning.role = known->role;
  meaning.is_stack_copy = name.starts_with("stack:");
  meaning.is_redundant = known->role == Role::stack_record && type.find(made_stack_field) != nullptr;
  if (name == known->lttng_name) meaning.priority_base = lttng_priority_base;
  if (switches == SwitchEvents::stack_copies) {
    if (known->role == Role::switch_stack) meaning.role = Role::cpu_switch;
    if (known->role == Role::waking_stack) meaning.role = Role::waking;
  }
  if (switches == SwitchEvents::bpf) {
    find_bpf_contexts(type, meaning);
    // The user has picked the kernel's event too, so the trace has each of these twice.
    meaning.is_repeated = (meaning.is_switch() || meaning.is_wake()) && !has_bpf_contexts(meaning);
    if (meaning.is_repeated) meaning.role = Role::none;
  }
  if (!find_fields(type, meaning)) meaning.role = Role::none;
  for (Field& field : type.fields) {
    if (&field == meaning.counts.histogram) field.use = Field::Use::histogram;
  }
  // A listing shows these events as it shows the kernel's own.
  if (switches == SwitchEvents::bpf && meaning.interrupt_flags != nullptr && !meaning.is_stack_copy &&
      (has_bpf_contexts(meaning) || meaning.role == Role::exec)) {
    for (Field& field : type.context) {
      if (std::ranges::count(bpf_contexts, field.name) != 0) field.use = Field::Use::kernel_common;
    }
  }
  // Its packet names no thread.
  if (meaning.role == Role::cpu_switch && has_bpf_contexts(meaning) && meaning.comm != nullptr) {
    type.roles.tid = *meaning.tid;
    type.roles.comm = *meaning.comm;
  }
}

}  // namespace weft::known_events
