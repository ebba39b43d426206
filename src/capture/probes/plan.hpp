#pragma once

// Where a channel's probes go, and what a hit of each means.
//
// No probe changes a return address, as the kernel's return probes do: that breaks exceptions, setjmp, fibres
// and Go. A call's end is seen at the instructions that end it instead. Where those are shared with other
// calls, the recorder keeps a hit only if its stack pointer is that of a call which is under way.

#include <map>

#include "capture/probes/definitions.hpp"
#include "capture/probes/x86/sites.hpp"

namespace weft::capture {

/// A kind of event in the trace.
struct ProbeEvent {
  std::string name;
  std::string role;  ///< As EventLayout::role.
  /// None is a structure, and each has a location that holds at the event's sites.
  std::vector<symbols::Parameter> values;
  bool is_tail_call = false;
};

/// One entry point of a function in user space.
struct ProbedFunction {
  // Places in ProbePlan::events.
  size_t begin = 0;
  size_t end = 0;
  size_t tail_call = 0;
  /// Whether any of its actions needs to know which calls are under way.
  bool is_tracked = false;
  bool runs_in_goroutines = false;
  std::optional<uint64_t> goroutine_id_offset;
  /// What an indirect jump's pointer lies in if the jump stays within the call.
  std::vector<AddressRange> inner_targets;
};

struct Action {
  /// In the order in which they apply at one instruction.
  enum Kind : uint8_t {
    resume,      ///< A watched call has returned to its caller.
    arrive,      ///< At the start of a function that this one can jump to.
    begin,       ///< At this one's start.
    mark,        ///< An event that has no call: a USDT probe's or a kernel probe's.
    jump,        ///< On the way to an `arrive`.
    repeat,      ///< On the way back to the `begin`.
    end,         ///< At one of its own returns.
    shared_end,  ///< At a return that also ends other calls.
    leave,       ///< At a jump to code whose returns are not probed.
    watch,       ///< At a call of it whose return has a `resume`.
  };

  Kind kind;
  size_t subject;    ///< The event of a `mark`; otherwise a place in ProbePlan::functions.
  size_t depth = 0;  ///< How many tail calls lie between the function and this instruction.
  std::optional<Condition> condition;
  /// For a `leave`, as Exit::pointer. For a `watch`, the return address.
  symbols::Location pointer;
};

struct ProbeSite {
  ProbeType type = ProbeType::uprobe;
  std::string place;  ///< In the kernel's syntax.
  std::string what;   ///< For messages.
  // In the file, for a uprobe.
  uint64_t address = 0;
  uint64_t offset = 0;
  std::optional<uint64_t> semaphore_offset;  ///< Of one that the kernel is to raise.
  std::vector<Action> actions;
};

struct ProbePlan {
  std::vector<ProbeEvent> events;
  std::vector<ProbedFunction> functions;
  /// An instruction has one probe, however many things it means: two would fire in no set order.
  std::map<std::pair<ProbeType, std::string>, ProbeSite> sites;

  size_t add(ProbeEvent event);
  /// Throws Error if the file has no such address.
  ProbeSite& site_at(const symbols::Binary& binary, uint64_t address, const std::string& what);
  ProbeSite& site_at(ProbeType type, const std::string& place, const std::string& what);
};

}  // namespace weft::capture
