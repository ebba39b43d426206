#pragma once

// Pairs the entries and exits of system calls. A trace can have a call as raw registers, as an event of its
// own with named arguments, or both.

#include <functional>

#include <weft/reader.hpp>

#include "analysis/calls/signatures.hpp"
#include "analysis/schedule/syscalls.hpp"
#include "base/id_map.hpp"
#include "model/meaning.hpp"

namespace weft::analysis {

/// What is the same in every call of one kind. It lives as long as its tracker.
struct SyscallKind {
  /// What the call does to its process.
  enum class Effect : uint8_t {
    none,
    open,
    copy_fd,
    fcntl,
    close,
    close_range,
    fork,
    exec,
    end_thread,
    end_process,
    end_handler
  };

  std::string name;
  /// Null unless the trace has the arguments as these say.
  const std::span<const ArgumentKind>* signature = nullptr;
  Effect effect = Effect::none;
  bool is_raw = false;         ///< Its arguments are six registers, however many the call has.
  bool has_own_order = false;  ///< As in model::SyscallMeaning.
  bool is_local = false;       ///< It is of this machine's architecture, and so has this machine's constants.
  bool has_usual_errors = true;  ///< False where errno's values above ERANGE are the architecture's own.

  bool ends_thread() const { return effect == Effect::end_thread || effect == Effect::end_process; }
  /// The end of a signal handler does not, though the kernel gives it a raw exit.
  bool returns() const { return !ends_thread() && effect != Effect::end_handler; }
};

struct Syscall {
  struct Argument {
    uint64_t bits = 0;
    const Field* field = nullptr;  ///< Null for a register.
    /// What it points to, or the start of that, if it was recorded.
    std::optional<std::string> contents = {};
  };

  const SyscallKind* kind = nullptr;
  size_t trace = 0;
  int64_t pid = 0, tid = 0;  ///< 0 if not known.
  std::string comm;
  int32_t cpu = -1;
  std::optional<int64_t> begin_ns, end_ns;  ///< Empty where the trace lacks that event.
  std::vector<Argument> arguments;
  int64_t result = 0;

  /// Of a call that has both events. A damaged trace's times can be anything, so it wraps around.
  int64_t duration_ns() const { return static_cast<int64_t>(static_cast<uint64_t>(*end_ns) - *begin_ns); }
  /// errno, or 0 for a call that did not fail.
  int error() const { return end_ns && result < 0 && result >= -4095 ? static_cast<int>(-result) : 0; }
  /// Whether it is only the return, in a new thread, from the call that made that thread.
  bool is_birth() const { return !begin_ns && result == 0 && kind->effect == SyscallKind::Effect::fork; }
  /// The first of that kind; null if there is none.
  const Argument* argument(ArgumentKind wanted) const;
};

bool is_syscall_entry(const EventType& type);
bool is_syscall_exit(const EventType& type);
/// Whether such an event says that others may have been left out by design, which is then like a loss.
bool marks_omission(const EventType& type);

class SyscallTracker {
 public:
  explicit SyscallTracker(const Reader& reader);

  struct Entry {
    const Syscall& call;
    bool is_repeated;  ///< The event before, of the other sort, was the entry of this same call.
  };
  /// The call lasts until its thread's next event.
  Entry enter(const Event& event);
  /// Null if the event before, of the other sort, was this same exit. The call lasts until the next event.
  const Syscall* leave(const Event& event);
  /// Events that do not name their thread, as LTTng's do not by default, then get the one that is on their
  /// CPU.
  void see_switch(const Event& event);
  /// No call is paired across a loss that may hold its exit.
  void lose(const Loss& loss);
  /// For the end of the trace, and for an event that marks_omission().
  void cut() { lose({}); }

  /// Called for each call whose exit will not come.
  std::function<void(const Syscall&)> on_unfinished = [](const Syscall&) {};

 private:
  struct ThreadCalls {
    Syscall call;  ///< The latest.
    bool is_open = false;
    std::optional<uint64_t> number;
    /// The sorts of event that have given the call's latest edge.
    bool has_raw = false, has_named = false;
    ThreadSyscalls raw;
  };

  struct RunningThread {
    int64_t tid = 0;
    std::string comm;
  };

  /// Takes note of an event, and returns whether it only repeats the call's latest edge.
  bool repeats(ThreadCalls& thread, bool is_entry, bool is_raw, std::optional<uint64_t> number) const;
  /// 0 if it is not known.
  int64_t tid_of(const Event& event);
  const SyscallKind& named_kind(const EventType& type);
  const SyscallKind& raw_kind(int32_t syscall, size_t trace);
  SyscallKind make_kind(std::string name, size_t trace) const;
  void begin_call(ThreadCalls& thread, const SyscallKind& kind, const Event& event);
  void forget_threads(int64_t but_tid);
  void give_up(ThreadCalls& thread) const;

  const Reader& reader_;
  std::vector<Architecture> machines_;  ///< By trace.
  IdMap<SyscallKind> named_kinds_;      ///< By EventType::index.
  IdMap<SyscallKind> raw_kinds_;
  IdMap<ThreadCalls> threads_;
  IdMap<RunningThread> running_;      ///< By CPU.
  std::vector<bool> has_every_edge_;  ///< By trace: whether all raw entries and exits are selected.
  size_t next_pruning_ = 1 << 14;
};

}  // namespace weft::analysis
