#pragma once

// Why the slowest spans of a trace were slow.

#include <array>

#include <weft/cause.hpp>

#include "analysis/schedule/interval.hpp"
#include "analysis/spans/durations.hpp"
#include "analysis/spans/span_tracker.hpp"

namespace weft::analysis {

/// The time that samples give to one function of the user's own code, with what it called.
struct FunctionTime {
  std::string name;
  std::string caller;  ///< Empty for the time from all callers that have no time of their own.
  int64_t ns = 0;
  StackId stack = no_stack;  ///< Its hottest.
  std::string callee;        ///< The function of another file that has most of its time, if any has some.
  int64_t callee_ns = 0;
  /// Its mean time in a typical span of the same kind; empty where there is none to compare with.
  std::optional<int64_t> typical_ns;
};

/// Who can have held what a thread waited for. The kernel reports who lets go of a lock, never who takes it.
enum class Holders : uint8_t {
  one,      ///< Whoever released it.
  several,  ///< Others too, of whom the one who released it was the last.
  readers,  ///< The same, for a lock that readers share.
};

/// All the time that a thread spent in one state, at one place, on account of one other party.
struct Part {
  State state = State::unknown;
  Cause cause = Cause::unknown;
  int64_t ns = 0;
  uint64_t count = 0;        ///< Of the intervals.
  StackId stack = no_stack;  ///< Where it left the CPU; for a running part, its hottest.
  std::string syscall;       ///< Empty outside one.
  int32_t cpu = -1;          ///< Which it waited for, if runnable.

  /// The waker of a blocked part; for a runnable one, who had the CPU instead. Empty for an interrupt, an
  /// idle CPU, and where the trace does not say. A wait in a queue has a part for each release, whose waker
  /// is the thread that released the lock, if only to another waiter.
  std::optional<Thread> other;
  StackId other_stack = no_stack;  ///< The waker's at the wake-up; the hottest of the one who had the CPU.
  /// What `other` did in this same time, longest first. Empty if it is not recorded, or may not have held
  /// the lock.
  std::vector<Part> meanwhile;
  Holders holders = Holders::one;
  /// How many other waiters were served first, from this part's release on, and the last of them.
  uint32_t queue_length = 0;
  Thread queued_behind;
  Interrupt interrupt = Interrupt::none;  ///< That ended the wait.
  bool is_interrupted = false;            ///< The wait was ended by a signal, whose sender the waker is.
  bool is_cpu_idle = false;               ///< Runnable while nobody had the CPU.
  bool has_more_rivals = false;  ///< The CPU passed among threads that are not recorded; `other` is one.

  // Only while running.
  std::vector<FunctionTime> functions;  ///< Longest first.
  uint64_t page_faults = 0;             ///< Estimated from samples.
};

struct SpanField {
  std::string name;
  Kind kind;  ///< A number's, or a string.
  uint64_t bits = 0;
  std::string text;
  uint8_t base = 10;

  Value value() const { return kind == Kind::string ? Value::string(text) : Value::number(kind, bits); }
};

struct ExplainedSpan {
  std::string name;
  Span span;
  Thread thread;  ///< Whose time the parts are: the one that ended it or, if none did, began it.
  std::vector<SpanField> fields;
  std::vector<Part> parts;  ///< Longest first. They add up to the span.
  /// The trace lacks its end. Span::end_ns is then the last time at which it is known to have been open.
  bool is_unfinished = false;
  /// A probe ended it where the function jumped into another, which went on with the call.
  bool is_tail_call = false;
  /// It is in a goroutine, a coroutine or a fibre, so its thread can have left it for other work meanwhile.
  bool can_be_suspended = false;

  /// Whether the span may have been longer than its duration.
  bool has_least_duration() const { return is_unfinished || is_tail_call; }
};

struct SpanKind {
  std::string name;
  Durations durations;      ///< Of those that ended, of which there may be none.
  uint64_t tail_calls = 0;  ///< How many of those are ExplainedSpan::is_tail_call.
  uint64_t unfinished = 0;
  bool crosses_threads = false;  ///< Whether any ended on another thread than it began on.

  bool is_kernel_call() const { return name.starts_with("kprobe:"); }
  /// Empty unless its spans are a probe's in a program.
  std::string probed_function() const {
    return name.starts_with("probe:") ? name.substr(name.find(':') + 1) : "";
  }
};

struct ThreadTimes {
  Thread thread;
  std::array<int64_t, state_count> ns{};  ///< By State.
  uint64_t switches = 0;                  ///< How often it got a CPU.
  uint64_t wakeups = 0;
  int64_t total_latency_ns = 0;  ///< From its wake-ups until it ran.

  struct Latency {
    int64_t ns;
    int64_t woken_ns;
    int32_t cpu;
  };
  std::vector<Latency> worst_latencies;  ///< Longest first.
};

struct Explanation {
  std::vector<SpanKind> kinds;       ///< Those that occur, by their slowest.
  std::vector<ExplainedSpan> spans;  ///< Longest first.
  std::vector<ThreadTimes> threads;  ///< By running time.
  uint64_t events = 0;
  uint64_t lost = 0;
  bool has_uncounted_losses = false;
  uint64_t unpaired = 0;    ///< Beginnings and ends of spans that lack the other.
  uint64_t unfinished = 0;  ///< Those of them that are counted as SpanKind::unfinished.

  /// Whether an explained span began before a flight recorder's oldest events of the kernel.
  bool reaches_overwritten = false;
  /// Whether a conversion has left out any of the scheduler's events that would have been of use.
  bool reaches_left_out = false;

  // What the trace was recorded with.
  bool has_spans = false;  ///< Picked or not.
  bool has_switches = false;
  bool has_wakeups = false;
  bool has_stacks = false;
  bool has_samples = false;
};

struct ExplainOptions {
  size_t top = 10;
  std::vector<std::string> spans;  ///< Patterns for the kinds; none for all.
  std::string filter;              ///< On the fields of a span's beginning.
};

/// Reads the reader's selection twice, and once more from the first span that is unfinished. Throws Error for
/// a pattern or filter that fits no span.
Explanation explain(Reader& reader, StackTable& stacks, const ExplainOptions& options);

}  // namespace weft::analysis
