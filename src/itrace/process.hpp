#pragma once

#include "itrace/call_record.hpp"
#include "itrace/location.hpp"
#include "itrace/options.hpp"
#include "itrace/trap_action.hpp"
#include "itrace/x86/translator.hpp"

namespace weft::itrace {

/// What all the processes of one recording share.
struct Shared {
  Options options;
  Location function;
  std::optional<Location> until;
  replay::LogWriter log;
  std::function<void(const std::string&)> warn;
  Binaries binaries;
  std::map<const symbols::Binary*, std::vector<uint64_t>> sigaction_calls;
  bool has_seen_tracepoints = false;
  bool is_skipping = options.skipped_calls != 0;  ///< Whether --skip has calls left to count.
};

/// A traced process, between one exec and the next: where the function is in it, and its translators.
class Process {
 public:
  /// `is_starting` if it stands at its exec, with no library loaded.
  Process(Shared& shared, pid_t pid, pid_t tid, bool is_starting);
  Process(const Process&) = delete;

  pid_t pid() const { return pid_; }
  AddressSpace& space() { return space_; }
  Checkpoints& checkpoints() { return checkpoints_; }
  IgnoredSignals& ignored_signals() { return ignored_signals_; }
  TrapAction& trap_action() { return trap_action_; }

  /// Looks for the locations among what is mapped now. With a `thread`, which is borrowed as for RemoteCalls,
  /// it also asks resolvers for their functions. Throws Error.
  void locate(Thread* thread);
  /// For a process that is running. has_located() stays false if that takes a thread.
  void locate_at_attach();
  bool has_located() const { return has_located_; }
  /// For a thread that has hit one of breakpoints(). If it is entering the function, returns the entry point.
  std::optional<uint64_t> handle_breakpoint(Thread& thread, uint64_t address);
  /// To be called when --skip has counted its last call.
  void end_skipping();
  /// Where threads that run natively should stop.
  std::vector<Breakpoint> breakpoints(bool with_entries) const;
  /// Adds breakpoints that keep trap_action() up to date.
  void watch_trap_action();
  /// Whether those have changed since the last time that this was asked.
  bool take_breakpoint_change() { return std::exchange(have_breakpoints_changed_, false); }

  /// Keeps a call until its goroutine runs again, and adds a breakpoint for that.
  void park(const x86::Goroutine& goroutine, std::unique_ptr<CallRecord> record);
  /// For a thread at a breakpoint: the call whose goroutine it is about to run, or null.
  std::unique_ptr<CallRecord> unpark(const Registers& registers);
  std::vector<std::unique_ptr<CallRecord>> take_parked_calls();

  /// A translator for `thread` alone; null, with a warning, if this process has to be single-stepped.
  x86::Translator* lend_translator(Thread& thread);
  void take_back(const x86::Translator* translator);
  /// Drops the translations of code that may have changed.
  void forget(Range range);
  bool has_translators() const { return !loans_.empty(); }
  /// Takes the translators' memory out of the process, unless one is in use.
  void remove_translators(Thread& thread);

 private:
  struct Loan {
    std::unique_ptr<x86::Translator> translator;
    Thread* borrower = nullptr;
  };
  struct EntryPoint {
    uint64_t address;
    /// Where --skip counts calls. In Go that is after the stack check, which can run twice in one call.
    uint64_t counted_at;
  };
  struct ParkedCall {
    std::unique_ptr<CallRecord> record;
    size_t slot = 0;  ///< Of the breakpoint that waits for it.
  };

  std::vector<uint64_t> addresses_of(Location& location, std::span<const Module> modules, Thread* thread);
  uint64_t ask_resolver(Thread& thread, uint64_t address);
  void find_hooks(std::span<const Module> modules);
  void find_go_scheduler(const Module& module);
  void find_sigaction_calls(std::span<const Module> modules);

  Shared& shared_;
  pid_t pid_;
  AddressSpace space_;
  Checkpoints checkpoints_;
  IgnoredSignals ignored_signals_;
  TrapAction trap_action_;
  bool watches_trap_action_ = false;
  std::vector<uint64_t> sigaction_calls_;
  /// The function of Go's runtime that every goroutine is resumed by.
  Range gogo_;
  std::map<x86::Goroutine, ParkedCall> parked_;
  std::vector<EntryPoint> entries_;
  /// The function that each resolver chooses; 0 until it has been asked.
  std::map<uint64_t, uint64_t> resolutions_;
  uint64_t loader_hook_ = 0;
  /// The loader reports once before it loads the first libraries, and once when they are ready to be called.
  int reports_until_ready_;
  bool has_located_ = false;
  bool have_breakpoints_changed_ = false;
  bool can_translate_ = true;
  std::vector<Loan> loans_;
};

}  // namespace weft::itrace
