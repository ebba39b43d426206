// The tables `threads` and `thread_states`.

#include <deque>
#include <set>

#include "analysis/explain/call_stacks.hpp"
#include "analysis/explain/causes.hpp"
#include "analysis/explain/thread_times.hpp"
#include "analysis/read_through.hpp"
#include "analysis/same_process.hpp"
#include "model/meaning.hpp"
#include "tables/derived_table.hpp"
#include "tables/stack_ids.hpp"

namespace weft::tables {
namespace {

using analysis::Interval;
using analysis::Schedule;

void follow_schedule(Reader& reader, Schedule& schedule, const std::function<void(const Event&)>& on_event) {
  const auto see = [&](const Event& event) {
    schedule.see(event);
    on_event(event);
  };
  analysis::read_through(reader, see, [&](const Loss& loss) { schedule.lose(loss); });
  schedule.finish();
}

class ThreadPass final : public Pass {
 public:
  struct Row {
    ThreadTimes times;
    bool has_times = false;
    bool has_own_event = false;  ///< A bystander has only its switches and wake-ups with recorded threads.
    int64_t events = 0, first_ns = 0, last_ns = 0;
    size_t trace = 0;
  };

  explicit ThreadPass(const PassInput& input) {
    IdMap<Row> by_tid;
    const auto row_of = [&](int64_t pid, int64_t tid) -> Row& {
      Row& first = by_tid[tid];
      return analysis::may_be_same_process(first.times.thread.pid, pid)
                 ? first
                 : by_tid[analysis::thread_in_process(pid, tid)];
    };
    analysis::ThreadTimeCounter counter;
    Schedule schedule(input.reader(), [&](const Interval& interval) { counter.add(interval); });
    follow_schedule(input.reader(), schedule, [&](const Event& event) {
      const int64_t pid = event.pid().value_or(0);
      if (const auto tid = event.tid(); tid && (*tid != 0 || pid != 0)) count(row_of(pid, *tid), *tid, event);
    });
    if (schedule.has_switches()) {
      for (ThreadTimes& times : counter.threads(schedule)) {
        Row& own = row_of(times.thread.pid, times.thread.tid);
        // A thread's own events have its latest name.
        if (own.times.thread.pid != 0) times.thread.pid = own.times.thread.pid;
        if (!own.times.thread.comm.empty()) times.thread.comm = own.times.thread.comm;
        own.times = std::move(times);
        own.has_times = true;
      }
    }
    for (auto& [tid, own] : by_tid) {
      if (own.has_times || own.has_own_event || !schedule.knows_recorded_threads())
        rows_.push_back(std::move(own));
    }
    std::ranges::sort(rows_, std::greater(),
                      [](const Row& one) { return std::pair(one.times.thread.tid, one.times.thread.pid); });
  }

  bool next() override {
    if (rows_.empty()) return false;
    row = std::move(rows_.back());
    rows_.pop_back();
    trace = row.trace;
    return true;
  }

  Value total(uint64_t amount) const { return integer_if(row.has_times, static_cast<int64_t>(amount)); }
  Value time_in(ThreadState state) const { return total(row.times.ns[static_cast<size_t>(state)]); }

  Row row;

 private:
  static void count(Row& own, int64_t tid, const Event& event) {
    if (own.events++ == 0) own.first_ns = event.time_ns();
    own.last_ns = event.time_ns();
    own.trace = event.trace();
    const model::Meaning& meaning = model::meaning_of(event.type());
    own.has_own_event |= !meaning.is_switch() && !meaning.is_wake() && !meaning.is_stack_copy;
    ThreadInfo& thread = own.times.thread;
    thread.tid = tid;
    if (const int64_t pid = event.pid().value_or(0); pid != 0) thread.pid = pid;
    if (const std::string_view comm = event.comm(); !comm.empty() && comm != thread.comm) thread.comm = comm;
  }

  std::vector<Row> rows_;  ///< The next is last.
};

constexpr Getter<ThreadPass> thread_getters[] = {
    {"pid", Form::integer,
     [](ThreadPass& pass) { return integer_if(pass.row.times.thread.pid != 0, pass.row.times.thread.pid); }},
    {"tid", Form::integer, [](ThreadPass& pass) { return integer_cell(pass.row.times.thread.tid); }},
    {"comm", Form::text, [](ThreadPass& pass) { return text_cell(pass.row.times.thread.comm); }},
    {"events", Form::integer, [](ThreadPass& pass) { return integer_cell(pass.row.events); }},
    {"first_ns", Form::integer,
     [](ThreadPass& pass) { return integer_if(pass.row.events != 0, pass.row.first_ns); }},
    {"last_ns", Form::integer,
     [](ThreadPass& pass) { return integer_if(pass.row.events != 0, pass.row.last_ns); }},
    {"running_ns", Form::integer, [](ThreadPass& pass) { return pass.time_in(ThreadState::running); }},
    {"runnable_ns", Form::integer, [](ThreadPass& pass) { return pass.time_in(ThreadState::runnable); }},
    {"blocked_ns", Form::integer, [](ThreadPass& pass) { return pass.time_in(ThreadState::blocked); }},
    {"unknown_ns", Form::integer, [](ThreadPass& pass) { return pass.time_in(ThreadState::unknown); }},
    {"switches", Form::integer, [](ThreadPass& pass) { return pass.total(pass.row.times.switches); }},
    {"wakeups", Form::integer, [](ThreadPass& pass) { return pass.total(pass.row.times.wakeups); }},
    {"wakeup_latency_ns", Form::integer,
     [](ThreadPass& pass) { return pass.total(pass.row.times.total_latency_ns); }},
};

/// Which threads a trace has whole. That can show only at its end, so it takes a pass of its own.
class ThreadCoverage {
 public:
  explicit ThreadCoverage(Reader& reader) {
    IdMap<analysis::Thread> threads;
    Schedule schedule(reader, [&](const Interval& interval) {
      analysis::Thread& known = threads[interval.thread->tid];
      known.is_recorded |= interval.thread->is_recorded;
      known.is_followed |= interval.thread->is_followed;
    });
    follow_schedule(reader, schedule, [](const Event&) {});
    has_switches = schedule.has_switches();
    for (const auto& [tid, thread] : threads) {
      if (schedule.is_bystander(thread)) bystanders.insert(tid);
      if (schedule.is_partly_seen(thread)) partly_seen.insert(tid);
    }
  }

  bool has_switches = false;
  std::set<int64_t> bystanders, partly_seen;
};

/// Gives each thread's intervals in order.
class StatePass final : public Pass {
 public:
  struct Row {
    Interval interval;  ///< Without its pointers.
    int64_t pid = 0, tid = 0;
    std::string comm;
    std::optional<analysis::RawStack> stack;
  };

  explicit StatePass(const PassInput& input)
      : stacks(input.lent.symbolizer()),
        reader_(input.reader()),
        coverage_(reader_),
        schedule_(reader_, [this](const Interval& interval) { add(interval); }),
        begins_(input.on("begin_ns")),
        tids_(input.on("tid")),
        wants_stacks_(input.wants({"syscall", "file", "peer", "variable", "function", "waker_tid",
                                   "user_stack_id", "kernel_stack_id"})),
        is_read_(!coverage_.has_switches) {
    reader::reset(reader_, input.source.selection());
    reader_.follow_losses([this](const Loss& loss) { schedule_.lose(loss); });
  }

  bool next() override {
    while (waiting_.empty() && !is_read_) {
      const Event* const event = reader_.next();
      is_read_ = event == nullptr;
      is_read_ ? schedule_.finish() : schedule_.see(*event);
    }
    if (waiting_.empty()) return false;
    row = std::move(waiting_.front());
    waiting_.pop_front();
    stack = stacks.add(row.stack ? &*row.stack : nullptr);
    return true;
  }

  bool is_blocked() const { return row.interval.state == ThreadState::blocked; }
  const analysis::NamedStack& named() { return stacks.table().named(stack); }

  Value syscall() {
    if (row.interval.syscall == analysis::no_syscall) return {};
    const int32_t call = analysis::syscall_of_wait(row.interval.syscall, named());
    std::string& name = syscall_names_[call];
    if (name.empty()) name = analysis::syscall_name(call);
    return text_cell(name);
  }

  Value function() {
    const Frame* const frame = analysis::place_frame(named().user);
    if (frame == nullptr) return {};
    std::string& name = short_names_[{frame->symbol, frame->module}];
    if (name.empty()) name = analysis::short_name(*frame);
    return text_cell(name);
  }

  Row row;
  StackIds stacks;
  StackId stack = no_stack;

 private:
  void add(const Interval& interval) {
    const analysis::Thread& thread = *interval.thread;
    if (!tids_.allows(thread.tid) || !begins_.allows(interval.begin_ns) ||
        coverage_.bystanders.contains(thread.tid) ||
        (interval.is_unborn && interval.state == ThreadState::blocked))
      return;
    Row& added = waiting_.emplace_back(Row{interval, thread.pid, thread.tid, thread.comm});
    // Between two of its events, a thread that is only partly seen may have run any number of times.
    if (interval.state == ThreadState::unknown ||
        (interval.state != ThreadState::running && coverage_.partly_seen.contains(thread.tid))) {
      added.interval = {.begin_ns = interval.begin_ns, .end_ns = interval.end_ns};
    } else if (wants_stacks_) {
      if (interval.stack != nullptr) added.stack = *interval.stack;
      analysis::identify_interrupt(added.interval.wake, stacks.table());
    }
  }

  Reader& reader_;
  const ThreadCoverage coverage_;
  Schedule schedule_;
  const Condition &begins_, &tids_;
  const bool wants_stacks_;
  bool is_read_;
  std::deque<Row> waiting_;
  std::map<int32_t, std::string> syscall_names_;
  std::map<std::pair<std::string_view, std::string_view>, std::string> short_names_;
};

constexpr Getter<StatePass> state_getters[] = {
    {"begin_ns", Form::integer, [](StatePass& pass) { return integer_cell(pass.row.interval.begin_ns); }},
    {"duration_ns", Form::integer,
     [](StatePass& pass) { return integer_cell(pass.row.interval.end_ns - pass.row.interval.begin_ns); }},
    {"pid", Form::integer, [](StatePass& pass) { return integer_if(pass.row.pid != 0, pass.row.pid); }},
    {"tid", Form::integer, [](StatePass& pass) { return integer_cell(pass.row.tid); }},
    {"comm", Form::text, [](StatePass& pass) { return text_cell(pass.row.comm); }},
    {"state", Form::text, [](StatePass& pass) { return Value::string(name_of(pass.row.interval.state)); }},
    {"cpu", Form::integer,
     [](StatePass& pass) { return integer_if(pass.row.interval.cpu >= 0, pass.row.interval.cpu); }},
    {"syscall", Form::text, [](StatePass& pass) { return pass.syscall(); }},
    {"file", Form::text,
     [](StatePass& pass) { return pass.is_blocked() ? text_cell(pass.named().file) : Value(); }},
    {"peer", Form::text,
     [](StatePass& pass) { return pass.is_blocked() ? text_cell(pass.named().peer) : Value(); }},
    {"futex", Form::natural,
     [](StatePass& pass) {
       const analysis::Futex& futex = pass.row.interval.futex;
       return pass.is_blocked() && futex.is_given && futex.address != 0 ? natural_cell(futex.address)
                                                                        : Value();
     }},
    {"variable", Form::text,
     [](StatePass& pass) {
       const analysis::Futex& futex = pass.row.interval.futex;
       if (!pass.is_blocked() || !futex.is_given) return Value();
       return text_cell(pass.stacks.table().futex_variable(pass.stack, futex.address));
     }},
    {"function", Form::text, [](StatePass& pass) { return pass.function(); }},
    {"waker_tid", Form::integer,
     [](StatePass& pass) {
       const analysis::Wake& wake = pass.row.interval.wake;
       return integer_if(pass.is_blocked() && wake.by == analysis::Wake::thread, wake.tid);
     }},
    {"user_stack_id", Form::integer, [](StatePass& pass) { return pass.stacks.id(pass.stack, Side::user); }},
    {"kernel_stack_id", Form::integer,
     [](StatePass& pass) { return pass.stacks.id(pass.stack, Side::kernel); }},
};

}  // namespace

std::unique_ptr<Table> make_thread_table(Source& source) {
  return make_derived_table<ThreadPass>(source, thread_getters);
}

std::unique_ptr<Table> make_thread_state_table(Source& source) {
  return make_derived_table<StatePass>(source, state_getters);
}

}  // namespace weft::tables
