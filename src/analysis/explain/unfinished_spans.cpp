#include "analysis/explain/unfinished_spans.hpp"

#include <algorithm>

#include "analysis/goroutines/goroutine_log.hpp"
#include "analysis/read_through.hpp"
#include "analysis/schedule/schedule.hpp"
#include "base/id_map.hpp"
#include "model/meaning.hpp"

namespace weft::analysis {
namespace {

bool is_span_event(model::Role role) {
  return role == model::Role::span_begin || role == model::Role::span_end;
}

/// An open span, and the evidence so far that it is still open.
struct WatchedSpan {
  OpenSpan* open;
  std::string function;
  bool is_in_user_stacks;
  bool needs_proof;                       ///< It lasts only as far as a stack has its function.
  int64_t seen_ns = open->span.begin_ns;  ///< When a stack last had its function.
  bool is_over = false;
  size_t later_calls = 0;            ///< Of the same function, which have not ended.
  int64_t later_end_ns = INT64_MIN;  ///< When one last did. A stack from before can be reported after that.
  uint64_t goroutine = 0;            ///< Of a call in one, once its beginning has been read.

  void extend(int64_t time_ns) const {
    Span& span = open->span;
    if (!is_over)
      span.end_ns =
          std::max(span.end_ns, std::min({time_ns, open->open_until_ns, needs_proof ? seen_ns : INT64_MAX}));
  }

  /// For the beginning or end of a span in the same thread or goroutine.
  void see_call(const Event& event) {
    const model::Meaning& meaning = model::meaning_of(event.type());
    if (function.empty() || meaning.span.function != function || event.time_ns() <= open->span.begin_ns)
      return;
    if (meaning.role == model::Role::span_begin) ++later_calls;
    if (meaning.role != model::Role::span_end || later_calls == 0) return;
    --later_calls;
    later_end_ns = event.time_ns();
  }

  size_t count_frames(std::span<const Frame> frames) const {
    if (function.empty()) return has_span_frame(frames, function) ? 1 : 0;
    return std::ranges::count_if(frames,
                                 [&](const Frame& frame) { return has_span_frame({&frame, 1}, function); });
  }

  /// Looks for the span's function in a stack that its thread had between two times. `all` has this one, and
  /// the calls that it may lie within.
  void check(const NamedStack& stack, int64_t begin_ns, int64_t end_ns, std::span<const WatchedSpan> all) {
    if (is_over || begin_ns < open->span.begin_ns || !is_in_user_stacks) return;
    const size_t outer_calls = std::ranges::count_if(all, [&](const WatchedSpan& other) {
      return !other.is_over && !function.empty() && other.function == function &&
             other.goroutine == goroutine && other.open->span.begin_ns < open->span.begin_ns;
    });
    const size_t frames = count_frames(stack.user);
    if (frames > outer_calls + later_calls + (begin_ns < later_end_ns ? 1 : 0)) {
      seen_ns = std::max(seen_ns, end_ns);
    } else if (frames == 0 ? lacks_span_frame(stack, function)
                           : frames <= outer_calls && !stack.is_user_cut) {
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

  void add(OpenSpan& open, const KindTotals& kind) {
    const Span& span = open.span;
    const bool is_go_call = has_goroutines_ && is_call_in_goroutine(span, kind);
    // A coroutine's or fibre's scope is in no stack while it is suspended, and an exception would have ended
    // it.
    const bool is_of_process = span.is_keyed || (span.was_suspended && !open.is_call);
    (is_go_call      ? go_calls_by_pid_[span.pid]
     : is_of_process ? by_pid_[span.pid]
                     : by_tid_[span.tid])
        .push_back(
            {&open, kind.probed_function, kind.has_frame || is_go_call, open.is_doubtful || is_go_call});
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
    if (is_span_event(role)) {
      for (WatchedSpan& watch : *watches) watch.see_call(event);
    }
    if (role != model::Role::sample) return;
    const NamedStack& stack = stacks_.named(stacks_.add_user(event));
    for (WatchedSpan& watch : *watches) watch.check(stack, event.time_ns(), event.time_ns(), *watches);
  }

  /// Nothing says when a goroutine ends, so a call in one lasts only as far as that goroutine's stacks show.
  void see_in_go(const Event& event, std::span<WatchedSpan> calls) {
    const model::Meaning& meaning = model::meaning_of(event.type());
    const auto number = [&](const Field* field) { return event.value(*field).bits(); };
    const int64_t tid = event.tid().value_or(0);
    if (meaning.role == model::Role::sample)
      latest_samples_[tid] = {event.time_ns(), stacks_.add_user(event)};
    const bool is_wait = meaning.role == model::Role::goroutine_waiting;
    for (WatchedSpan& call : calls) {
      const Span& span = call.open->span;
      if (is_span_event(meaning.role) && meaning.span.goroutine != nullptr) {
        if (event.time_ns() == span.begin_ns && tid == span.tid)
          call.goroutine = number(meaning.span.goroutine);
        if (number(meaning.span.goroutine) == call.goroutine) call.see_call(event);
      }
      if ((!is_wait && meaning.role != model::Role::goroutine_running) ||
          number(meaning.goroutine.id) != call.goroutine)
        continue;
      const TimeWindow window = window_of_goroutine_state(event);
      if (is_wait) {
        call.check(stacks_.named(stacks_.add_user(event)), window.begin_ns, window.end_ns, calls);
      } else if (const Sample* const sample = latest_samples_.find(static_cast<int64_t>(number(meaning.tid)));
                 sample != nullptr && sample->time_ns >= window.begin_ns &&
                 sample->time_ns <= window.end_ns) {
        call.check(stacks_.named(sample->stack), sample->time_ns, sample->time_ns, calls);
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
        watch.check(stacks_.named(stacks_.add(interval.stack)), interval.begin_ns, interval.end_ns, *watches);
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
};

}  // namespace

void find_least_durations(Reader& reader, StackTable& stacks, std::span<const KindTotals> kinds,
                          std::span<OpenSpan> spans) {
  OpenSpanFollower follower(reader, stacks);
  std::optional<int64_t> first_ns;
  for (OpenSpan& open : spans) {
    open.span.end_ns = open.span.begin_ns;
    if (open.open_until_ns <= open.span.begin_ns) continue;
    follower.add(open, kinds[open.span.kind]);
    first_ns = std::min(first_ns.value_or(INT64_MAX), open.span.begin_ns);
  }
  if (first_ns) follower.run(reader, *first_ns);
}

}  // namespace weft::analysis
