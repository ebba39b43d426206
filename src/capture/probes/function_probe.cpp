#include "capture/probes/function_probe.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "capture/probes/function_values.hpp"
#include "capture/probes/x86/callers.hpp"
#include "symbols/demangle.hpp"

namespace weft::capture {
namespace {

/// The target of a tail call gets probes too, which slow down its other calls. These limits bound that cost.
constexpr size_t max_followed_functions = 16;
constexpr size_t max_followed_exits = 128;

class SitePlanner {
 public:
  SitePlanner(const FunctionProbe& probe, ProbePlan& plan)
      : probe_(probe), plan_(plan), number_(plan.functions.size()) {}

  /// Adds the sites of `own`, and of the functions that it tail-calls.
  void add_sites(ControlFlow own, ProbedFunction& function) {
    add(probe_.code, *own.begin_site, {Action::begin});
    followed_.push_back({std::move(own), 0});
    for (size_t index = 0; index < followed_.size(); ++index) {
      const auto& [flow, depth] = followed_[index];
      for (const Exit& exit : flow.exits) add(probe_.code, exit.address, action_at(exit, depth));
      for (AddressRange part : flow.parts) {
        // An indirect jump to a function's start is a tail call.
        if (part.begin == flow.start) ++part.begin;
        function.inner_targets.push_back(part);
      }
      function.inner_targets.insert(function.inner_targets.end(), flow.jump_tables.begin(),
                                    flow.jump_tables.end());
    }
    if (needs_call_sites_ && !probe_.has_shadow_stack) probe_call_sites();
    function.is_tracked = is_tracked_;
  }

  bool has_unfollowed_jump() const { return has_unfollowed_jump_; }

 private:
  struct Followed {
    ControlFlow flow;
    size_t depth;
  };

  void add(const CodeMap& code, uint64_t address, Action action) {
    action.subject = number_;
    is_tracked_ |= action.kind != Action::begin && action.kind != Action::end;
    has_unfollowed_jump_ |= action.kind == Action::unfollowed_jump;
    needs_call_sites_ |= action.kind == Action::unfollowed_jump && !action.calls_again;
    plan_.site_at(code.binary(), address, probe_.name).actions.push_back(action);
  }

  Action action_at(const Exit& exit, size_t depth) {
    Action action = {.kind = Action::unfollowed_jump,
                     .depth = depth,
                     .condition = exit.condition,
                     .pointer = exit.pointer};
    const bool is_own = depth == 0 && !exit.is_shared;
    if (exit.kind == Exit::returns) {
      action.kind = is_own ? Action::end : Action::shared_end;
    } else if (exit.kind == Exit::jumps && is_own && followed_[0].flow.starts_at(exit.target)) {
      action.kind = Action::loop_jump;
    } else if (exit.kind == Exit::jumps && depth > 0 && followed_[0].flow.starts_at(exit.target)) {
      action.calls_again = true;
    } else if (exit.kind == Exit::jumps && follow(exit.target, depth + 1)) {
      action.kind = Action::tail_jump;
    }
    return action;
  }

  /// Queues the target of a tail call to have its returns probed. False if that is impossible or too costly.
  bool follow(uint64_t address, size_t depth) {
    if (std::ranges::any_of(followed_, [&](const Followed& known) { return known.flow.starts_at(address); }))
      return true;
    if (followed_.size() > max_followed_functions) return false;
    ControlFlow flow = find_control_flow(probe_.code, address);
    // A loop through its start would hit two probes each time round, whoever has called it.
    const auto is_loop = [&](const Exit& exit) {
      return exit.kind == Exit::jumps && flow.starts_at(exit.target);
    };
    const auto is_indirect = [](const Exit& exit) { return exit.kind == Exit::jumps_indirectly; };
    const bool is_stub = !flow.exits.empty() && std::ranges::all_of(flow.exits, is_indirect);
    if (!flow.begin_site || flow.misses_exits || is_stub || std::ranges::any_of(flow.exits, is_loop) ||
        followed_exit_count_ + flow.exits.size() > max_followed_exits)
      return false;
    followed_exit_count_ += flow.exits.size();
    add(probe_.code, *flow.begin_site, {Action::tail_entry});
    followed_.push_back({std::move(flow), depth});
    return true;
  }

  /// Probes the function's call sites. After a tail call to unknown code, the end is seen when control
  /// returns there.
  void probe_call_sites() {
    probe_calls_of(probe_.code, probe_.function.address);
    if (probe_.program == nullptr) return;
    const std::string stub = std::string(probe_.function.symbol) + "@plt";
    for (const symbols::Function& function : probe_.program->binary().functions().all()) {
      if (function.symbol == stub) probe_calls_of(*probe_.program, function.address);
    }
  }

  void probe_calls_of(CodeMap& code, uint64_t target) {
    for (const DirectCall& call : find_direct_calls(code, target)) {
      if (!call.can_probe_return) continue;
      const auto back = static_cast<int64_t>(call.return_address);
      add(code, call.address,
          {.kind = Action::call_site, .pointer = {symbols::Location::Kind::address, 0, back}});
      add(code, call.return_address, {Action::call_site_return});
    }
  }

  const FunctionProbe& probe_;
  ProbePlan& plan_;
  size_t number_;
  std::deque<Followed> followed_;  ///< The function itself first.
  size_t followed_exit_count_ = 0;
  bool is_tracked_ = false;
  bool has_unfollowed_jump_ = false;
  bool needs_call_sites_ = false;
};

}  // namespace

void plan_function(const FunctionProbe& probe, ProbePlan& plan) {
  ControlFlow flow = find_control_flow(probe.code, probe.function.address);
  if (!flow.begin_site) {
    throw Error(ENOTSUP, fmt::format("cannot put a probe on {}", probe.code.binary().name_of(probe.function)),
                "it starts with an instruction that the kernel cannot probe", "choose a caller");
  }
  if (flow.misses_exits) {
    probe.warn(fmt::format(
        "part of '{}' cannot be probed or told from data; a call that ends there has no _end", probe.name));
  }
  // A Go name is kept whole, since the brackets in "net.(*TCPConn).Read" are not a parameter list.
  const bool is_go = probe.code.language_at(flow.start) != CodeMap::Language::other;
  const std::string event =
      "probe:" + (is_go ? probe.name : symbols::qualified_name(symbols::demangle(probe.name)));
  FunctionValues values = find_values(probe);
  ProbedFunction function = {
      .begin = plan.add({event + "_begin", "span-begin", std::move(values.arguments)}),
      .end = plan.add({event + "_end", "span-end", std::move(values.results)}),
      .runs_in_goroutines = probe.code.language_at(flow.start) == CodeMap::Language::go,
      .binary = &probe.code.binary(),
      .address = probe.function.address};
  if (function.runs_in_goroutines) function.goroutine_id_offset = probe.code.goroutine_id_offset();
  SitePlanner planner(probe, plan);
  planner.add_sites(std::move(flow), function);
  function.tail_call =
      planner.has_unfollowed_jump() ? plan.add({event + "_end", "span-end", {}, true}) : function.end;
  plan.functions.push_back(std::move(function));
}

}  // namespace weft::capture
