#pragma once

// Why the slowest spans of a trace were slow: what `weft explain` says, as data. See docs/explain.md.
//
//   auto reader = weft::Reader::open("weft.trace");
//   const weft::Explanation explanation = weft::explain(reader, {.top = 3});
//   for (const weft::ExplainedSpan& span : explanation.spans)
//     std::cout << span.name << ": " << name_of(span.parts.at(0).cause) << '\n';
//
// An Explanation owns all its data, so it can outlive the reader.

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <weft/cause.hpp>
#include <weft/crash.hpp>
#include <weft/stack.hpp>
#include <weft/thread.hpp>

namespace weft {

/// A key of Explanation::stacks.
using StackId = uint32_t;
constexpr StackId no_stack = 0;

/// The time that samples give to one function of the program's own code, with what it called.
struct FunctionTime {
  std::string name;
  std::string caller;  ///< Empty for the sum over the callers that have no entry of their own.
  int64_t ns = 0;
  StackId stack = no_stack;  ///< Its hottest.
  std::string callee;        ///< The library function in which it spent longest, if any.
  int64_t callee_ns = 0;
  /// Its mean time in a typical span of the same kind; empty if there are too few to compare with.
  std::optional<int64_t> typical_ns;
};

/// Who can have held what a thread waited for. The kernel reports who releases a lock, never who takes it.
enum class Holders : uint8_t {
  one,      ///< The thread that released it.
  several,  ///< That thread may be just the last of several.
  readers,  ///< The same, for a lock that readers share.
};

/// A cgroup may have so much CPU time in each period, on all CPUs together. All is empty or 0 for a quota
/// that the recorder could not see from inside a container.
struct CpuQuota {
  std::string cgroup;  ///< Its path in the hierarchy.
  int64_t quota_ns = 0;
  int64_t period_ns = 0;

  auto operator<=>(const CpuQuota&) const = default;
};

/// A request that another was queued behind, or that was made of an upstream server; or the sum of several.
struct RequestInfo {
  std::string kind;  ///< As ExplainedSpan::name. Empty if its server is not recorded.
  std::string name;  ///< "GET /cart" or "KEYS". Empty if it is not known, or differs among several.
  std::string peer;  ///< The client of one that the other was queued behind.
  uint64_t count = 1;
  bool is_same_client = false;  ///< It came on the same connection.
  /// Of an upstream request that is explained in turn: when it began and ended in its server. Otherwise 0.
  int64_t begin_ns = 0, end_ns = 0;
};

struct ProcessInfo {
  int64_t pid = 0;
  std::string command;  ///< The last that it ran, with secrets masked.
};

/// All the time that a thread spent in one state, at one place, because of one other thread.
struct Part {
  ThreadState state = ThreadState::unknown;
  Cause cause = Cause::unknown;
  int64_t ns = 0;
  uint64_t count = 0;        ///< Of the intervals that add up to `ns`.
  StackId stack = no_stack;  ///< Where the thread left the CPU; for a running part, its hottest stack.
  std::string syscall;       ///< Empty outside one.
  int32_t cpu = -1;          ///< The one that a runnable thread waited for.
  /// What a blocked thread's system call was about: a file's path, or a socket's other end. Empty if not
  /// known.
  std::string file, peer;
  /// The global or static variable that holds the futex of a blocked part: "cache.shards[3].lock", or without
  /// debugging information "cache+0xd8". Empty if it is on a heap or a stack, or has no symbol.
  std::string variable;
  std::optional<CpuQuota> quota;  ///< Of a throttled part.

  /// The waker of a blocked part; for a runnable one, the thread that had the CPU. Empty for an interrupt, an
  /// idle CPU, and where the trace does not say. A wait in a lock's queue has a part for each release, and
  /// the waker is then the thread that released the lock, if only to another waiter.
  std::optional<ThreadInfo> other;
  StackId other_stack =
      no_stack;  ///< The waker's at the wake-up; the hottest of the thread that had the CPU.
  /// What `other` did during this part, longest first. Empty if it is not recorded, or may not have held
  /// the lock.
  std::vector<Part> meanwhile;
  Holders holders = Holders::one;
  /// How many other waiters got the lock first, from this part's release on, and the last of them.
  uint32_t queue_length = 0;
  ThreadInfo queued_behind;
  Interrupt interrupt = Interrupt::none;  ///< The one that ended the wait.
  bool is_interrupted = false;            ///< A signal ended the wait, and `other` sent it.
  bool is_cpu_idle = false;               ///< Runnable while no thread had the CPU.
  bool is_cpu_shared = false;  ///< Several threads that are not recorded had the CPU; `other` is one.

  /// Of a queued part, what the thread `other` served instead, if anything. Of an upstream part, what was
  /// asked of the server at `peer`; if that is recorded, `other` is its thread and `meanwhile` its request's
  /// parts.
  std::optional<RequestInfo> request;
  /// A request waited for something that the trace does not show, while its thread served others.
  bool is_parked = false;
  std::optional<ProcessInfo> process;  ///< Of a command's part: whose time it is.

  // From samples, for a running part.
  /// The innermost function that nearly all of them are in or under, if that is not just the hottest.
  std::string within;
  std::vector<FunctionTime> functions;  ///< Longest first.
  uint64_t samples = 0;      ///< How many those rest on at least, for Cause::cpu and Cause::faults.
  uint64_t page_faults = 0;  ///< An estimate.

  /// Of a goroutine's wait on a channel: "chan receive", "chan send" or "select". Otherwise empty.
  std::string channel_operation;
  /// The id of the goroutine that ended a goroutine's wait, on the thread `other`; 0 for none. `other_stack`
  /// and `meanwhile` are then that goroutine's.
  uint64_t other_goroutine = 0;
};

/// All the parts that have one cause.
struct CauseTime {
  Cause cause = Cause::unknown;
  ThreadState state = ThreadState::unknown;
  int64_t ns = 0;
  std::vector<const Part*> parts;  ///< In their order. They point into the list that was grouped.
};

/// Longest first. Many short waits of one kind can add up to more than the longest part.
WEFT_API std::vector<CauseTime> group_by_cause(const std::vector<Part>& parts);

/// A number or a string from the event that begins or ends a span.
struct SpanField {
  std::string name;
  Kind kind = Kind::none;
  uint64_t bits = 0;
  std::string text;
  uint8_t base = 10;  ///< In which an integer is best shown.

  /// It expires with the field.
  Value value() const { return kind == Kind::string ? Value::string(text) : Value::number(kind, bits); }
};

/// One of a command's processes.
struct ProcessTimes {
  ProcessInfo process;
  int64_t parent_pid = 0;  ///< 0 for the command's own.
  int64_t begin_ns = 0, end_ns = 0;
  int64_t cpu_ns = 0;
  bool is_critical = false;  ///< The command's critical path goes through it.
  int64_t critical_ns = 0;   ///< How much of that path is its own, and not its children's.
};

struct ExplainedSpan {
  std::string name;
  int64_t begin_ns = 0;
  int64_t end_ns = 0;  ///< Of an unfinished span, the last time at which it is known to have been open.
  int64_t begin_tid = 0;
  int64_t end_tid = 0;
  ThreadInfo thread;  ///< Whose time the parts are: the thread that ended it or, if none did, began it.
  std::vector<SpanField> fields;
  std::vector<Part> parts;     ///< Longest first. They add up to the duration.
  bool is_keyed = false;       ///< It belongs to a key or a goroutine, and so to no one thread.
  bool is_unfinished = false;  ///< The trace lacks its end.
  /// A probe ended it where the function jumped into another, which went on with the call.
  bool is_tail_call = false;
  /// It is in a goroutine, a coroutine or a fibre, so its thread can have left it for other work meanwhile.
  bool can_be_suspended = false;
  bool is_request = false;              ///< It was found on a socket.
  std::vector<ProcessTimes> processes;  ///< Of a command, as they started.
  /// If it is not 0, the parts are the time of the goroutine with this id, on whichever threads that ran.
  uint64_t goroutine = 0;

  int64_t duration_ns() const { return end_ns - begin_ns; }
  bool crosses_threads() const { return begin_tid != end_tid; }
  /// Whether the span may have been longer than its duration.
  bool has_least_duration() const { return is_unfinished || is_tail_call; }
};

struct DurationBucket {
  int64_t from_ns = 0;
  int64_t to_ns = 0;  ///< Not included.
  uint64_t count = 0;
};

/// The spans of a kind that ended in a stretch of time. Its percentiles are within 3%.
struct SpanPeriod {
  int64_t begin_ns = 0;
  int64_t end_ns = 0;  ///< Not included.
  uint64_t count = 0;  ///< It can be 0.
  int64_t median_ns = 0, p99_ns = 0, max_ns = 0;
};

/// Statistics of a kind's requests that have one name, once its numbers and ids are folded. Its percentiles
/// are within 3%.
struct RequestStatistics {
  std::string name;  ///< "GET /users/{id}". Beyond 1,000 names, the rest are "(other)".
  uint64_t count = 0;
  int64_t median_ns = 0, p99_ns = 0, max_ns = 0;
};

/// Statistics of the spans of one name.
struct SpanKind {
  std::string name;
  uint64_t count = 0;  ///< Of those that ended, which the durations are of. It can be 0.
  int64_t min_ns = 0, median_ns = 0, p99_ns = 0, max_ns = 0;
  std::vector<DurationBucket> buckets;  ///< 128 to each doubling of time, without the empty ones.
  uint64_t tail_calls = 0;              ///< How many of `count` are ExplainedSpan::is_tail_call.
  uint64_t unfinished = 0;
  /// At most 64 periods of one length, in order. Empty if there are too few spans for a change to show.
  std::vector<SpanPeriod> over_time;

  // With Explanation::threshold_ns.
  uint64_t slow = 0;  ///< How many of `count` took longer than that.
  uint64_t kept = 0;  ///< How many of those the trace has in detail.
  /// All of the above is of the kept spans alone, as the recorder's counts cannot be filtered or are missing.
  bool is_partial = false;

  std::vector<RequestStatistics> requests;  ///< By their slowest.
};

/// From the shortest span to the longest, with the empty buckets between. `buckets_per_doubling` is 1, 2, 4
/// and so on to 128.
WEFT_API std::vector<DurationBucket> histogram(const SpanKind& kind, unsigned buckets_per_doubling);

struct ThreadTimes {
  /// The time from a wake-up until the thread ran.
  struct Latency {
    int64_t ns = 0;
    int64_t woken_ns = 0;
    int32_t cpu = -1;
  };

  ThreadInfo thread;
  std::array<int64_t, thread_state_count> ns{};  ///< By ThreadState.
  uint64_t switches = 0;                         ///< How often it got a CPU.
  uint64_t wakeups = 0;
  int64_t total_latency_ns = 0;
  std::vector<Latency> worst_latencies;  ///< Longest first.
};

struct Explanation {
  /// Something that the trace lacks for a full explanation. Later releases add more, at the end.
  enum class Note : uint8_t {
    lost_events,
    overwritten,     ///< An explained span began before a flight recorder's oldest events of the kernel.
    converted,       ///< A conversion left out events of the scheduler's that a span needs.
    unpaired_spans,  ///< Spans are left out, as their beginning or end is not in the trace.
    unwound_calls,   ///< Without stacks, a call that an exception has left can look unfinished.
    no_switches,
    no_wakeups,
    no_stacks,
    no_spans,
    only_slow_spans,     ///< Detail was kept only around the spans slower than `threshold_ns`.
    slow_spans_omitted,  ///< Some of those have none either.
    partial_statistics,  ///< See SpanKind::is_partial.
    counted_range,       ///< The statistics are of the time from `counted_begin_ns` to `counted_end_ns`.
    unpaired_traffic,    ///< See `unpaired_traffic`.
  };
  /// Traffic of a server in which no requests could be told.
  struct UnpairedTraffic {
    std::string reason;  ///< "http2", "stream", "io_uring" or "too_many".
    uint16_t port = 0;   ///< 0 for a Unix socket, or for any.
  };
  /// Why `kinds` is empty.
  enum class Absence : uint8_t {
    none,         ///< It is not.
    no_match,     ///< No span matches the options.
    no_spans,     ///< The trace has the scheduler's events, but no spans.
    no_switches,  ///< It has neither.
  };

  std::vector<SpanKind> kinds;       ///< Those that occur, by their slowest span.
  std::vector<ExplainedSpan> spans;  ///< Longest first.
  std::vector<ThreadTimes> threads;  ///< By running time.
  /// Has every id in `spans`, and an empty stack for `no_stack`.
  std::map<StackId, CallStack> stacks;
  std::vector<Note> notes;
  Absence absence = Absence::none;

  uint64_t events = 0;
  uint64_t lost = 0;
  bool has_uncounted_losses = false;
  uint64_t unpaired = 0;    ///< Beginnings and ends of spans that lack the other.
  uint64_t unfinished = 0;  ///< Those of them that are counted as SpanKind::unfinished.

  // What the trace was recorded with.
  bool has_spans = false;  ///< Whether the options match them or not.
  bool has_switches = false;
  bool has_wakeups = false;
  bool has_stacks = false;
  bool has_samples = false;

  // Of a trace that was recorded with --keep-slower-than.
  std::optional<int64_t> threshold_ns;
  uint64_t omitted = 0;  ///< Events, in the whole trace. They are not `lost`.
  /// The recorder counts in periods, so these can lie outside the reader's range. Equal if it counted
  /// nothing.
  int64_t counted_begin_ns = 0, counted_end_ns = 0;

  std::vector<UnpairedTraffic> unpaired_traffic;
  std::optional<Crash> crash;  ///< See docs/crashes.md.
};

/// Two events that are taken for the ends of a span. Each is a name or a pattern.
struct EventPair {
  std::string begin, end;
  /// The field that is equal in both, or "FIELD,FIELD" if its name differs. Without one, they pair by thread.
  std::string key = {};
};

struct ExplainOptions {
  size_t top = 10;                        ///< How many of the slowest spans to explain.
  std::vector<std::string> spans = {};    ///< Patterns for the kinds of span; none for all.
  std::string filter = {};                ///< A condition on the fields of a span's two events.
  SymbolOptions symbols = {};             ///< Lines are always looked up.
  std::optional<EventPair> between = {};  ///< Its spans take the place of the trace's own.
};

/// Explains the reader's range of time. The traces are read anew, so the reader stays where it is and its
/// followers are not called; damage is reported among its warnings. Throws Error for a pattern or filter that
/// fits no span, and if the reader selects by anything but time, since an explanation needs every event.
WEFT_API Explanation explain(Reader& reader, const ExplainOptions& options = {});

struct ExplanationStyle {
  bool has_stacks = false;   ///< As --stacks.
  bool has_threads = false;  ///< As --threads.
  size_t top_threads = 10;
  bool has_colour = false;
};

// What `weft explain` and `weft explain --json` print.
WEFT_API std::string to_text(const Explanation& explanation, const ExplanationStyle& style = {});
WEFT_API std::string to_json(const Explanation& explanation);

}  // namespace weft
