#include "analysis/explain/unfinished_spans.hpp"

#include <algorithm>

#include "analysis/goroutines/goroutine_log.hpp"
#include "analysis/read_through.hpp"
#include "analysis/schedule/schedule.hpp"
#include "base/id_map.hpp"
#include "model/meaning.hpp"

namespace weft::analysis {
namespace {

/// An open span, and the evidence so far that it is still open.
struct WatchedSpan {
  OpenSpan* open;
  std::string function;
  bool is_in_user_stacks;
  bool needs_proof;                       ///< It lasts only as far as a stack has its function.
  int64_t seen_ns = open->span.begin_ns;  ///< When a stack last had its function.
  bool is_over = false;
  uint64_t goroutine = 0;  ///< Of a call in one, once its beginning has been read.

  void extend(int64_t time_ns) const {
    Span& span = open->span;
    if (!is_over)
      span.end_ns =
          std::max(span.end_ns, std::min({time_ns, open->open_until_ns, needs_proof ? seen_ns : INT64_MAX}));
  }

  /// For a beginning in the same thread or goroutine. Later stacks may have the function for that call.
  void see_beginning(const Event& event) const {
    if (needs_proof && event.time_ns() > open->span.begin_ns &&
        model::meaning_of(event.type()).span.function == function)
      open->open_until_ns = std::min(open->open_until_ns, event.time_ns());
  }

  /// Looks for the span's function in a stack that its thread had between two times.
  void check(const NamedStack& stack, int64_t begin_ns, int64_t end_ns) {
    if (is_over || begin_ns < open->span.begin_ns || !is_in_user_stacks) return;
    if (has_span_frame(stack.user, function)) {
      seen_ns = std::max(seen_ns, end_ns);
    } else if (lacks_span_frame(stack, function)) {
      // An exception or a longjmp has left it, at some time since it was last seen.
      open->span.end_ns = std::min(seen_ns, open->open_until_ns);
      is_over = true;
    }
  }
};

class OpenSpanFollower {
 public:
  OpenSpanFollower(Reader& reader, StackTable& stacks)
      : stacks_(stacks),
        schedule_(reader, [this](const Interval& interval) { add(interval); }),
        has_goroutines_(!GoroutineLog::event_names(reader).empty()) {}

  void add(OpenSpan& open, const KindTotals& kind, bool is_doubtful) {
    const Span& span = open.span;
    const bool is_go_call = has_goroutines_ && span.is_keyed && !kind.probed_function.empty();
    // A coroutine's or fibre's scope is in no stack while it is suspended, and an exception would have ended
    // it.
    const bool is_of_process = span.is_keyed || (span.was_suspended && !open.is_call);
    (is_go_call      ? go_calls_by_pid_[span.pid]
     : is_of_process ? by_pid_[span.pid]
                     : by_tid_[span.tid])
        .push_back({&open, kind.probed_function, kind.has_frame || is_go_call, is_doubtful || is_go_call});
    last_event_by_pid_[open.span.pid] = INT64_MIN;
  }

  void run(Reader& reader, int64_t from_ns) {
    read_through(
        reader, [this](const Event& event) { see(event); },
        [this](const Loss& loss) { schedule_.lose(loss); }, from_ns);
    schedule_.finish();
    if (schedule_.has_switches()) return;
    // Without switches nothing says when a thread ends. It is taken to be alive while its process has events.
    for (IdMap<std::vector<WatchedSpan>>* owners : {&by_tid_, &by_pid_}) {
      for (const auto& [id, watches] : *owners) {
        for (const WatchedSpan& watch : watches) watch.extend(last_event_by_pid_[watch.open->span.pid]);
      }
    }
  }

 private:
  struct Sample {
    int64_t time_ns;
    StackId stack;
  };

  void see(const Event& event) {
    schedule_.see(event);
    if (int64_t* const last_ns = last_event_by_pid_.find(event.pid().value_or(0))) *last_ns = event.time_ns();
    if (std::vector<WatchedSpan>* const calls = go_calls_by_pid_.find(event.pid().value_or(0)))
      see_in_go(event, *calls);
    std::vector<WatchedSpan>* const watches = by_tid_.find(event.tid().value_or(0));
    if (watches == nullptr) return;
    const model::Role role = model::role_of(event.type());
    if (role == model::Role::span_begin) {
      for (const WatchedSpan& watch : *watches) watch.see_beginning(event);
    }
    if (role != model::Role::sample) return;
    const NamedStack& stack = stacks_.named(stack_of(event));
    for (WatchedSpan& watch : *watches) watch.check(stack, event.time_ns(), event.time_ns());
  }

  StackId stack_of(const Event& event) {
    stack_.assign_user(event);
    return stacks_.add(&stack_);
  }

  /// Nothing says when a goroutine ends, so a call in one lasts only as far as that goroutine's stacks show.
  void see_in_go(const Event& event, std::span<WatchedSpan> calls) {
    const model::Meaning& meaning = model::meaning_of(event.type());
    const auto number = [&](const Field* field) { return event.value(*field).bits(); };
    const int64_t tid = event.tid().value_or(0);
    if (meaning.role == model::Role::sample) latest_samples_[tid] = {event.time_ns(), stack_of(event)};
    const bool is_wait = meaning.role == model::Role::goroutine_waiting;
    for (WatchedSpan& call : calls) {
      const Span& span = call.open->span;
      if (meaning.role == model::Role::span_begin && meaning.span.goroutine != nullptr) {
        if (event.time_ns() == span.begin_ns && tid == span.tid)
          call.goroutine = number(meaning.span.goroutine);
        if (number(meaning.span.goroutine) == call.goroutine) call.see_beginning(event);
      }
      if ((!is_wait && meaning.role != model::Role::goroutine_running) ||
          number(meaning.goroutine.id) != call.goroutine)
        continue;
      const TimeWindow window = window_of_goroutine_state(event);
      if (is_wait) {
        call.check(stacks_.named(stack_of(event)), window.begin_ns, window.end_ns);
      } else if (const Sample* const sample = latest_samples_.find(static_cast<int64_t>(number(meaning.tid)));
                 sample != nullptr && sample->time_ns >= window.begin_ns &&
                 sample->time_ns <= window.end_ns) {
        call.check(stacks_.named(sample->stack), sample->time_ns, sample->time_ns);
      }
      call.extend(window.end_ns);
    }
  }

  void add(const Interval& interval) {
    const Thread& thread = *interval.thread;
    if (std::vector<WatchedSpan>* const watches = by_pid_.find(thread.pid)) {
      for (WatchedSpan& watch : *watches) extend_by(watch, interval);
    }
    std::vector<WatchedSpan>* const watches = by_tid_.find(thread.tid);
    if (watches == nullptr) return;
    for (WatchedSpan& watch : *watches) {
      if (thread.birth_ns > watch.open->span.begin_ns) continue;
      if (!interval.is_stack_borrowed)
        watch.check(stacks_.named(stacks_.add(interval.stack)), interval.begin_ns, interval.end_ns);
      extend_by(watch, interval);
    }
  }

  static void extend_by(WatchedSpan& watch, const Interval& interval) {
    const Thread& thread = *interval.thread;
    const int64_t begin_ns = watch.open->span.begin_ns;
    if (thread.tid == thread.pid && thread.birth_ns > begin_ns) watch.is_over = true;
    if (interval.state == State::unknown || interval.is_unborn) return;
    const bool is_replaced = thread.exec_ns > begin_ns && thread.exec_ns <= interval.end_ns;
    watch.extend(is_replaced ? thread.exec_ns : interval.end_ns);
    watch.is_over |= is_replaced;
  }

  StackTable& stacks_;
  Schedule schedule_;
  bool has_goroutines_;
  IdMap<std::vector<WatchedSpan>> by_tid_, by_pid_, go_calls_by_pid_;
  IdMap<Sample> latest_samples_;  ///< By thread, in the processes of those calls.
  IdMap<int64_t> last_event_by_pid_;
  RawStack stack_;
};

}  // namespace

void find_least_durations(Reader& reader, StackTable& stacks, std::span<const KindTotals> kinds,
                          std::span<OpenSpan> spans) {
  OpenSpanFollower follower(reader, stacks);
  std::optional<int64_t> first_ns;
  for (OpenSpan& open : spans) {
    open.span.end_ns = open.span.begin_ns;
    const bool is_doubtful = open.provable_until_ns > open.open_until_ns;
    if (is_doubtful) open.open_until_ns = open.provable_until_ns;
    if (open.open_until_ns <= open.span.begin_ns) continue;
    follower.add(open, kinds[open.span.kind], is_doubtful);
    first_ns = std::min(first_ns.value_or(INT64_MAX), open.span.begin_ns);
  }
  if (first_ns) follower.run(reader, *first_ns);
}

}  // namespace weft::analysis
