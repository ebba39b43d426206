#pragma once

#include "itrace/ignored_signals.hpp"
#include "itrace/location.hpp"
#include "itrace/options.hpp"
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
  bool has_seen_tracepoints = false;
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

  /// Looks for the locations among what is mapped now. With a `thread`, which is borrowed as for RemoteCalls,
  /// it also asks resolvers for their functions. Throws Error.
  void locate(Thread* thread);
  bool has_located() const { return has_located_; }
  /// For a thread that has hit one of breakpoints(). Returns whether it is entering the function.
  bool handle_breakpoint(Thread& thread, uint64_t address);
  /// Where threads that run natively should stop.
  std::vector<uint64_t> breakpoints(bool with_entries) const;
  /// Whether those have changed since the last time that this was asked.
  bool take_breakpoint_change() { return std::exchange(have_breakpoints_changed_, false); }

  /// A translator for `thread` alone; null, with a warning, if this process has to be single-stepped.
  x86::Translator* lend_translator(Thread& thread);
  void take_back(const x86::Translator* translator);
  /// Drops the translations of code that may have changed.
  void forget(Range range);
  /// Takes the translators' memory out of the process, unless one is in use.
  void remove_translators(Thread& thread);

 private:
  struct Loan {
    std::unique_ptr<x86::Translator> translator;
    Thread* borrower = nullptr;
  };

  std::vector<uint64_t> addresses_of(Location& location, std::span<const Module> modules, Thread* thread);
  uint64_t ask_resolver(Thread& thread, uint64_t address);
  void find_hooks(std::span<const Module> modules);

  Shared& shared_;
  pid_t pid_;
  AddressSpace space_;
  Checkpoints checkpoints_;
  IgnoredSignals ignored_signals_;
  std::vector<uint64_t> entries_;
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
