#pragma once

#include "itrace/call_record.hpp"
#include "itrace/location.hpp"
#include "itrace/options.hpp"
#include "itrace/trap_action.hpp"
#include "itrace/x86/translator.hpp"

namespace weft::itrace {

/// The state that all traced processes of a recording share.
struct TracerContext {
  Options options;
  std::optional<Location> function;
  std::optional<Location> until;
  replay::LogWriter log;
  std::function<void(const std::string&)> warn;
  Binaries binaries;
  std::map<const symbols::Binary*, std::vector<uint64_t>> sigaction_calls;
  bool has_seen_tracepoints = false;
  bool is_skipping = options.skipped_calls != 0;  ///< Whether --skip has calls left to count.
};

/// A traced process: the function's addresses in it, its breakpoints and its translators. An exec starts a
/// new Process.
class Process {
 public:
  /// `is_starting` says that the process is stopped at its exec, before any library is loaded.
  Process(TracerContext& context, pid_t pid, pid_t tid, bool is_starting);
  Process(const Process&) = delete;

  pid_t pid() const { return pid_; }
  AddressSpace& space() { return space_; }
  StopPoints& stop_points() { return stop_points_; }
  IgnoredSignals& ignored_signals() { return ignored_signals_; }
  TrapAction& trap_action() { return trap_action_; }

  /// Looks up the function and the --until location in the present mappings. Given a stopped `thread`, it
  /// also runs IFUNC resolvers on that thread. Throws Error.
  void locate(Thread* thread);
  /// locate() for a process that is not stopped. has_located() stays false if an IFUNC resolver has yet to be
  /// run.
  void locate_at_attach();
  bool has_located() const { return has_located_; }
  /// Handles a hit of one of breakpoints(). If the thread is entering the traced function, returns the entry
  /// point.
  std::optional<uint64_t> handle_breakpoint(Thread& thread, uint64_t address);
  /// Whether this is a Go program, and one of breakpoints() counts calls of the function at `address`.
  bool counts_go_calls_at(uint64_t address) const;
  /// To be called when --skip has counted its last call.
  void end_skipping();
  /// The breakpoints for threads that are not in a traced call.
  std::vector<Breakpoint> breakpoints(bool with_entries) const;
  /// Adds breakpoints that keep trap_action() up to date.
  void watch_trap_action();
  /// Whether breakpoints() has changed since the last call of this method.
  bool take_breakpoint_change() { return std::exchange(have_breakpoints_changed_, false); }

  /// Keeps a call until its goroutine runs again, and adds a breakpoint for that.
  void park(const x86::Goroutine& goroutine, std::unique_ptr<CallRecord> record);
  /// If a thread at a breakpoint is about to resume the goroutine of a parked call, returns that call.
  std::unique_ptr<CallRecord> unpark(const Registers& registers);
  std::vector<std::unique_ptr<CallRecord>> take_parked_calls();

  /// Reserves a translator for `thread`. Returns null, with a warning, if this process has to be
  /// single-stepped.
  x86::Translator* acquire_translator(Thread& thread);
  void release_translator(const x86::Translator* translator);
  /// Drops the translations of code that may have changed.
  void invalidate(Range range);
  /// Makes this process single-step if it shares the memory of `other`, as a child of vfork does. A
  /// translator would stay in that memory after the child's exec.
  void step_if_sharing_with(const Process& other);
  bool has_translators() const { return !translators_.empty(); }
  /// Unmaps the translators' arenas from the process, unless one is in use.
  void remove_translators(Thread& thread);

 private:
  struct PooledTranslator {
    std::unique_ptr<x86::Translator> translator;
    Thread* user = nullptr;
  };
  struct EntryPoint {
    uint64_t address;
    /// Where --skip counts calls. In Go that is after the stack check, which can run twice in one call.
    uint64_t counted_at;
  };
  struct ParkedCall {
    std::unique_ptr<CallRecord> record;
    size_t slot = 0;  ///< The debug register that watches for its goroutine.
  };

  std::vector<uint64_t> addresses_of(Location& location, std::span<const Module> modules, Thread* thread);
  uint64_t breakpoint_address(const EntryPoint& entry) const;
  uint64_t run_resolver(Thread& thread, uint64_t address);
  void find_hooks(std::span<const Module> modules);
  void find_go_scheduler(const Module& module);
  void find_sigaction_calls(std::span<const Module> modules);

  TracerContext& context_;
  pid_t pid_;
  AddressSpace space_;
  StopPoints stop_points_;
  IgnoredSignals ignored_signals_;
  TrapAction trap_action_;
  bool watches_trap_action_ = false;
  std::vector<uint64_t> sigaction_calls_;
  /// The code of Go's `gogo`, which resumes every goroutine. Empty if this is not a Go program.
  Range gogo_;
  std::map<x86::Goroutine, ParkedCall> parked_;
  std::vector<EntryPoint> entries_;
  /// The address that each IFUNC resolver returns; 0 until it has been run.
  std::map<uint64_t, uint64_t> resolutions_;
  uint64_t loader_hook_ = 0;
  /// At start-up the dynamic loader calls its hook twice: before it loads the libraries, and when they are
  /// ready.
  int loader_hooks_until_ready_;
  bool has_located_ = false;
  bool have_breakpoints_changed_ = false;
  bool can_translate_ = true;
  std::vector<PooledTranslator> translators_;
};

}  // namespace weft::itrace
