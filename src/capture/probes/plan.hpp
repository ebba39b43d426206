#pragma once

// Where a channel's probes go, and what a hit of each means.
//
// No probe changes a return address, as the kernel's uretprobes do: that breaks exceptions, setjmp, fibres
// and Go. Instead, each instruction that ends a call gets a probe. If other functions' calls end there too,
// the recorder keeps a hit only if its stack pointer is that of a call in progress.

#include <map>

#include "capture/probes/definitions.hpp"
#include "capture/probes/x86/sites.hpp"

namespace weft::capture {

/// A kind of event in the trace.
struct ProbeEvent {
  std::string name;
  std::string role;  ///< As EventLayout::role.
  /// Structures have been split into their members. Each value's location is valid at the event's sites.
  std::vector<symbols::Parameter> values;
  bool is_tail_call = false;
};

/// One entry point of a function in user space.
struct ProbedFunction {
  // Indexes in ProbePlan::events.
  size_t begin = 0;
  size_t end = 0;
  size_t tail_call = 0;
  /// Whether the decoder must keep its calls in OpenCalls.
  bool is_tracked = false;
  bool runs_in_goroutines = false;
  std::optional<uint64_t> goroutine_id_offset;
  /// An indirect jump whose Exit::pointer lies in one of these ranges is not a tail call.
  std::vector<AddressRange> inner_targets;
  const symbols::Binary* binary = nullptr;
  uint64_t address = 0;
};

struct Action {
  /// If one instruction has several actions, they apply in this order.
  enum Kind : uint8_t {
    call_site_return,  ///< At the instruction after a `call_site`.
    tail_entry,        ///< At the entry of a function that this one tail-calls.
    begin,             ///< At this function's entry.
    instant,           ///< An event with no call: a USDT probe or a kprobe.
    tail_jump,         ///< At a tail call that leads to a `tail_entry`.
    loop_jump,         ///< At a jump back to the function's own entry.
    end,               ///< At one of its own returns.
    shared_end,        ///< At a return that also ends other calls.
    unfollowed_jump,   ///< At a tail call to code whose returns are not probed.
    call_site,         ///< At a call instruction whose target is this function.
  };

  Kind kind;
  size_t subject;    ///< For an `instant`, its event; otherwise an index in ProbePlan::functions.
  size_t depth = 0;  ///< How many tail calls lie between the function and this instruction.
  std::optional<Condition> condition;
  /// For an `unfollowed_jump`, as Exit::pointer. For a `call_site`, the return address.
  symbols::Location pointer;
  /// An `unfollowed_jump` to this function's entry, from one that it has tail-called. The next call has the
  /// same frame, so this one ends there.
  bool calls_again = false;
};

struct ProbeSite {
  ProbeType type = ProbeType::uprobe;
  std::string place;  ///< In the kernel's syntax.
  std::string what;   ///< For messages.
  // For a uprobe, the instruction's address and offset in its file.
  uint64_t address = 0;
  uint64_t offset = 0;
  std::optional<uint64_t> semaphore_offset;  ///< Of a USDT semaphore that the kernel is to raise.
  std::vector<Action> actions;
};

struct ProbePlan {
  std::vector<ProbeEvent> events;
  std::vector<ProbedFunction> functions;
  /// An instruction has one probe however many actions it has, since two probes would fire in no fixed order.
  std::map<std::pair<ProbeType, std::string>, ProbeSite> sites;

  size_t add(ProbeEvent event);
  bool has_function(const symbols::Binary& binary, uint64_t address) const;
  /// Throws Error if the file has no such address.
  ProbeSite& site_at(const symbols::Binary& binary, uint64_t address, const std::string& what);
  ProbeSite& site_at(ProbeType type, const std::string& place, const std::string& what);
};

}  // namespace weft::capture
