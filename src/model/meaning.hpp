#pragma once

// What a kind of event means, whatever its tracer calls it. A format declares this when it opens a trace, and
// the layers above ask for it instead of matching names:
//
//   const Meaning& meaning = meaning_of(event.type());
//   if (meaning.role == Role::waking) wake(event.value(*meaning.tid).bits());
//
// To add a role, add it and any new field here, and give it to its events in formats/known_events.

#include <string>

#include <weft/schema.hpp>

namespace weft::model {

/// Each comment names the fields of Meaning that the role has. Those in brackets may be null.
enum class Role : uint8_t {
  none,

  /// One thread leaves a CPU to another: tid, state, next_tid, [comm, priority, next_comm, next_priority].
  /// It may also have `wait`, if the thread that leaves is a recorded one, or else `held_ns`.
  cpu_switch,
  /// The event's own thread leaves a CPU or gets one: is_out, is_preempted, has_ended.
  own_switch,
  /// A wake-up starts, in the waker's context: tid, [comm, priority, by_signal, and cpu, which is where the
  /// thread last ran].
  waking,
  /// A woken thread joins a run queue. This can be on either party's CPU, so it does not tell the waker:
  /// tid, [comm, priority, cpu].
  wakeup,
  /// A new thread first joins a run queue, in its creator's context: tid, [comm, priority, cpu].
  birth,
  /// A thread moves to another run queue: tid, cpu, [from_cpu].
  migration,

  /// Where the event's own thread left its CPU, for a switch that another event reports: [file, peer].
  switch_stack,
  /// Where the event's own thread is waiting, though the trace may lack its switch: state, wait, [file,
  /// peer].
  waiting_stack,
  /// The waker's stack, for a wake-up that another event reports: tid, [wait.syscall, which is the waker's].
  waking_stack,
  /// The kernel's stack in an interrupt that woke a thread: [tid]. Without it, the latest woken on its CPU.
  interrupt_stack,
  /// ftrace's record of a stack. The event before it on its CPU has that stack too.
  stack_record,

  syscall_entry,  ///< number, [arguments].
  syscall_exit,   ///< number, result.
  fork,           ///< The event's own thread makes another: tid, [comm].
  exec,           ///< The event's own thread replaces its program: [path].
  exit,           ///< The event's own thread ends.
  crash,          ///< The event's own thread gets a signal that can be fatal: number; value, its address.
  membership,     ///< A thread starts or stops being recorded, in the middle of its life: tid.
  /// These two are of one particular call, and a trace can have the two above as well: syscall, [number].
  named_syscall_entry,
  named_syscall_exit,  ///< Also result.
  /// A CPU quota holds up a thread: tid, quota.from_ns and until_ns, which count from the event. If the
  /// second is positive, it is only a forecast.
  throttled,
  /// Throttling of a thread's cgroup ends, or may end, within quota.margin_ns after the event: quota.pid,
  /// tid, which is 0 for all of the process's threads, quota.longest_ns and is_certain.
  quota_release,

  sample,         ///< A sample of CPU time: [weight, in nanoseconds; in_kernel].
  page_fault,     ///< A sample of page faults: [weight, in faults; in_kernel].
  cpu_frequency,  ///< cpu, value.
  cpu_idle,       ///< cpu, value.

  span_begin,  ///< See Meaning::span.
  span_end,
  counter,  ///< [value].
  mark,     ///< A marker that the program wrote.

  // A request on a socket is a span whose events have `request`. These say what happened in between.
  request_step,    ///< The event's thread goes on with a request: request.key, is_write.
  request_await,   ///< A request's task was suspended at the event's stack: request.key, duration_ns,
                   ///< ended_ns.
  thread_idle,     ///< It waits for its sockets.
  upstream_call,   ///< It asks another server, for a request: request.key, call, name, peer, link.
  upstream_reply,  ///< It has read the reply: request.key, call, queued_ns.
  unpaired,  ///< Some of a server's traffic shows no requests: value, one of unpaired_names; request.port.

  // What a goroutine did for a while: goroutine.id, duration_ns, and ended_ns, which counts back from the
  // event.
  goroutine_running,   ///< Also tid, its thread; 0 if that is not known.
  goroutine_runnable,  ///< Also tid, the thread that it had left; 0 if it had been waiting.
  goroutine_waiting,   ///< The event has its stack.
  goroutine_stopped,   ///< It could have run, but the world was stopped for a collection.
  /// The event's thread ends a goroutine's wait, with the event's stack: goroutine.id, waker (0 for a timer).
  goroutine_wake,

  // Of a command that weft launched. `tid` is the process.
  process_start,  ///< tid; next_tid, its parent.
  process_exec,   ///< tid; path, its command line.
  process_exit,   ///< tid.

  resume,      ///< A pause of the recording ends: paused_ns.
  checkpoint,  ///< The recording went on at least until now.

  // Of a recording that keeps detail only around slow spans; see detail.hpp.
  span_counts,  ///< A period ends, in which the spans of one kind were counted: counts.
  detail,       ///< From now on: value, which is one of detail_names; number, of the events omitted so far.
  omit_thread,  ///< A thread is omitted until the next `detail`: tid.
};

/// How a span's end is matched with its beginning.
enum class Pairing : uint8_t {
  scope,  ///< By `token`, or with none by nesting on their thread.
  key,    ///< By `key`, across threads.
  call,   ///< As a probed call, by `call_frame` and `goroutine`, of which it has at least one.
  depth,  ///< As a call in the kernel's function graph, by `depth` on its thread.
};

/// What an event says about the span that it begins or ends. docs/trace-layout.md has the fields' values.
struct SpanMeaning {
  Pairing pairing = Pairing::scope;
  std::string name;  ///< Only events with the same one pair up.
  /// If a beginning has this text field, its value is the span's name in place of `name`. With
  /// Pairing::depth it is the function, which may be an address, and the span is called "NAME:FUNCTION".
  const Field* name_field = nullptr;
  const Field* depth = nullptr;
  const Field* key = nullptr;
  const Field* token = nullptr;
  const Field* coroutine = nullptr;  ///< The name of a function that is on the stack whenever the span runs.
  const Field* call_frame = nullptr;
  const Field* goroutine = nullptr;
  /// A flag on an end event: it was recorded at a tail call, so the call really lasted longer.
  const Field* tail_call = nullptr;
  /// A flag on an end event: the real end is not known, and will not come.
  const Field* is_cut = nullptr;
  /// Whether it lasts as long as a frame of its thread's user stack.
  bool has_frame = true;
  /// Of a request: its server works on it as soon as it has read it, and writes replies only afterwards.
  bool is_served_at_read = false;
  std::string function;               ///< Empty unless the span is a probed call in a program.
  bool is_instruction_trace = false;  ///< Whether it is a call whose instructions the trace holds.
};

/// What an event says about a request on a socket. A beginning has key, name, peer, port, queued_ns and link,
/// and an end key, status and is_closed. docs/trace-layout.md describes them.
struct RequestMeaning {
  const Field *key = nullptr, *name = nullptr, *peer = nullptr, *port = nullptr, *status = nullptr;
  const Field *queued_ns = nullptr, *link = nullptr, *call = nullptr;
  const Field *is_write = nullptr, *is_closed = nullptr;
  const Field *duration_ns = nullptr, *ended_ns = nullptr;
};

/// What an event says about a goroutine. All are integers.
struct GoroutineMeaning {
  const Field *id = nullptr, *duration_ns = nullptr, *ended_ns = nullptr, *waker = nullptr;
};

/// What an event says about the system call in which a thread waits. All are integers, and any may be null.
struct WaitMeaning {
  /// Equal for a thread's waits that have the same instruction and stack pointers; 0 outside a system call.
  const Field* site = nullptr;
  const Field* syscall = nullptr;  ///< Negative for none.
  const Field* is_compat = nullptr;
  const Field *futex = nullptr, *futex_is_private = nullptr;
};

/// What an event says about the one system call that it is of.
struct SyscallMeaning {
  struct Argument {
    const Field* value = nullptr;
    const Field* contents = nullptr;  ///< The text or the bytes that it points to, if the event has them.
  };
  std::string name;
  std::vector<Argument> arguments;  ///< Only an entry has any.
  bool has_own_order = false;       ///< Whether the tracer may leave out arguments, and add others.
};

/// What an event says about a cgroup's CPU quota. Both roles have the first three. All but `cgroup` are
/// integers.
struct QuotaMeaning {
  const Field *cgroup = nullptr, *quota_ns = nullptr, *period_ns = nullptr;
  const Field *from_ns = nullptr, *until_ns = nullptr;
  const Field *pid = nullptr, *longest_ns = nullptr, *margin_ns = nullptr, *is_certain = nullptr;
};

/// The fields of a period's counts, as docs/trace-layout.md describes them. None is null.
struct CountsMeaning {
  const Field *name = nullptr, *period_ns = nullptr, *is_total = nullptr;
  const Field *min_ns = nullptr, *max_ns = nullptr, *histogram = nullptr;
  const Field *slow = nullptr, *tail_calls = nullptr, *cut = nullptr, *unpaired = nullptr;
  const Field *open = nullptr, *open_for_ns = nullptr;
  const Field* request = nullptr;
};

}  // namespace weft::model

namespace weft::detail {

/// Its fields belong to its EventType. The names, `path`, `file` and `peer` are text, `arguments` is an
/// array, a counter's `value` is any number, and the rest are integers.
struct Meaning {
  using Role = model::Role;

  Role role = Role::none;
  bool is_kernel = false;  ///< Whether the kernel, and not a program, caused the event.
  /// Whether it is a copy of a scheduler's event that was recorded for its stack. It keeps the original's
  /// role if the trace lacks the original.
  bool is_stack_copy = false;
  /// Whether a conversion made it out of another event, which still says the same.
  bool is_redundant = false;
  /// Whether another source has recorded the same event, and that one has the role.
  bool is_repeated = false;
  /// Whether only its message says what happened, as its fields are addresses and packed arguments.
  bool needs_message = false;

  // Of any role, and null if the event has none.
  const Field* interrupt_flags = nullptr;  ///< ftrace's `common_flags`.
  const Field* user_stack_flags = nullptr;
  const Field* kernel_stack_flags = nullptr;

  // The thread that leaves, is woken, moves or is made, and the one that arrives.
  const Field *tid = nullptr, *comm = nullptr, *priority = nullptr;
  const Field *next_tid = nullptr, *next_comm = nullptr, *next_priority = nullptr;
  int32_t priority_base = 0;     ///< Added to a priority, it gives the kernel's own number.
  const Field* state = nullptr;  ///< The kernel's `prev_state`.
  /// For how long the thread that leaves has had the CPU; 0 if that is since the CPU's last recorded switch.
  const Field* held_ns = nullptr;
  const Field* by_signal = nullptr;
  const Field *file = nullptr, *peer = nullptr;  ///< What a wait was on; empty if not known.
  /// Only a wait for Python's lock has this: the thread that had it, or 0 if that is not known.
  const Field* gil_holder = nullptr;
  model::WaitMeaning wait;
  model::SyscallMeaning syscall;
  model::QuotaMeaning quota;
  const Field *is_out = nullptr, *is_preempted = nullptr, *has_ended = nullptr;
  const Field *cpu = nullptr, *from_cpu = nullptr;
  const Field *number = nullptr, *arguments = nullptr, *result = nullptr;
  const Field* path = nullptr;
  const Field *weight = nullptr, *in_kernel = nullptr;
  const Field* value = nullptr;
  const Field* paused_ns = nullptr;
  model::SpanMeaning span;
  model::RequestMeaning request;
  model::GoroutineMeaning goroutine;
  model::CountsMeaning counts;

  bool is_switch() const { return role == Role::cpu_switch || role == Role::own_switch; }
  bool is_wake() const { return role == Role::waking || role == Role::wakeup || role == Role::birth; }
  bool is_span() const { return role == Role::span_begin || role == Role::span_end; }
  bool is_of_request() const { return request.key != nullptr || role == Role::thread_idle; }
};

}  // namespace weft::detail

namespace weft::model {

using detail::Meaning;

/// Every type of a reader has one, which lives as long as the reader.
inline const Meaning& meaning_of(const EventType& type) { return *type.meaning; }
inline Role role_of(const EventType& type) { return type.meaning->role; }

/// For a format: the type's meaning, to be filled in once its fields are in their final places.
inline Meaning& declare_meaning(EventType& type) {
  if (!type.meaning) type.meaning = std::make_shared<Meaning>();
  return *type.meaning;
}

}  // namespace weft::model
