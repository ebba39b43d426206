#include "analysis/explain/division.hpp"

#include "analysis/explain/breakdown.hpp"
#include "analysis/runtime_work.hpp"

namespace weft::analysis {
namespace {

/// A command with thousands of processes has more. The shortest then keep only their cause.
constexpr size_t max_listed_parts = 256;

void sort_longest_first(std::vector<Part>& parts) { std::ranges::sort(parts, std::greater(), &Part::ns); }

void fold_shortest(std::vector<Part>& parts) {
  if (parts.size() <= max_listed_parts) return;
  std::map<std::pair<ThreadState, Cause>, Part> folded;
  for (const Part& part : std::span(parts).subspan(max_listed_parts)) {
    Part& sum = folded.try_emplace({part.state, part.cause}, Part{part.state, part.cause}).first->second;
    sum.ns += part.ns;
    sum.count += part.count;
  }
  parts.resize(max_listed_parts);
  for (const auto& [key, sum] : folded) parts.push_back(sum);
  sort_longest_first(parts);
}

using ThreadOf = std::function<ThreadInfo(int64_t)>;

bool is_like(const Part& one, const Part& other) {
  if (one.state != other.state || one.cause != other.cause) return false;
  const auto tid_of = [](const Part& part) { return part.other ? part.other->tid : 0; };
  return one.state == ThreadState::running ||
         (one.stack == other.stack && tid_of(one) == tid_of(other) && one.cpu == other.cpu &&
          one.meanwhile.empty() && other.meanwhile.empty());
}

/// A goroutine does the same thing on several threads, and a task awaits whatever its thread does.
void add_to_like(std::vector<Part>& parts, Part part) {
  const auto sum = std::ranges::find_if(parts, [&](const Part& each) { return is_like(each, part); });
  if (sum == parts.end()) return parts.push_back(std::move(part));
  if (part.ns > sum->ns) std::swap(*sum, part);
  sum->ns += part.ns;
  sum->count += part.count;
  sum->samples += part.samples;
  sum->page_faults += part.page_faults;
  if (!part.functions.empty() && sum->within != part.within && part.ns > sum->ns / 10) sum->within.clear();
  for (FunctionTime& function : part.functions) {
    const auto same = std::ranges::find_if(sum->functions, [&](const FunctionTime& each) {
      return each.name == function.name && each.caller == function.caller;
    });
    if (same == sum->functions.end()) {
      sum->functions.push_back(std::move(function));
      continue;
    }
    same->ns += function.ns;
    if (same->callee == function.callee) same->callee_ns += function.callee_ns;
  }
  std::ranges::sort(sum->functions, std::greater(), &FunctionTime::ns);
  if (!sum->functions.empty()) sum->stack = sum->functions[0].stack;
}

void add_parked(int64_t ns, uint64_t count, std::vector<Part>& parts) {
  add_to_like(
      parts,
      {.state = ThreadState::blocked, .cause = Cause::poll, .ns = ns, .count = count, .is_parked = true});
}

void add_queued_parts(const Share& share, const ThreadOf& thread_of, std::vector<Part>& parts) {
  Part part = {ThreadState::runnable, Cause::queued, share.ns(), share.windows.size()};
  part.request = share.request;
  part.other = thread_of(share.tid);
  for (Part& each : share.breakdown != nullptr ? share.breakdown->finish()
                                               : parts_of_division(share.meanwhile, part.ns, thread_of)) {
    // The collector's workers take threads from the program's goroutines.
    if (share.is_of_goroutine && !share.request && each.cause == Cause::gc) {
      part.ns -= each.ns;
      add_to_like(parts, std::move(each));
    } else if (share.may_be_suspended && share.breakdown != nullptr &&
               is_idle_carrier(share.breakdown->frames_of(each))) {
      // Its pool would have run the request, had that been ready.
      part.ns -= each.ns;
      add_parked(each.ns, each.count, parts);
    } else {
      part.meanwhile.push_back(std::move(each));
    }
  }
  if (part.meanwhile.empty()) return;
  // Where the server was says more than a wait for a CPU in the middle of that.
  const auto placed = std::ranges::find_if(part.meanwhile, [&](const Part& each) {
    return each.state != ThreadState::runnable && each.stack != no_stack && each.ns >= part.ns / 20;
  });
  const Part& instead = placed != part.meanwhile.end() ? *placed : part.meanwhile[0];
  part.stack = part.other_stack = instead.stack;
  part.within = instead.within;
  parts.push_back(std::move(part));
}

Part threadless_part(const Share& share, const ThreadOf& thread_of) {
  Part part = share.part.value_or(Part());
  part.ns = share.ns();
  part.count = share.windows.size();
  if (share.tid == 0) return part;
  part.other = thread_of(share.tid);
  part.meanwhile = parts_of_division(share.meanwhile, part.ns, thread_of);
  // What is left of a waker that was hardly seen would say less than where it was at the end.
  std::erase_if(part.meanwhile,
                [&](const Part& each) { return each.cause == Cause::unknown || each.ns < part.ns / 100; });
  return part;
}

Part upstream_part(const Share& share, const ThreadOf& thread_of) {
  Part part = share.part.value_or(Part());
  // A thread that does nothing else shows where the call was made, and who woke it.
  if (share.breakdown != nullptr) {
    if (Part wait = std::move(share.breakdown->finish()[0]); wait.state == ThreadState::blocked)
      part = std::move(wait);
  }
  part.state = ThreadState::blocked;
  part.cause = Cause::upstream;
  part.ns = share.ns();
  part.count = share.windows.size();
  part.peer = share.peer;
  part.request = share.request;
  if (share.upstream_tid == 0) return part;
  part.other = thread_of(share.upstream_tid);
  part.interrupt = Interrupt::none;
  part.is_interrupted = false;
  part.other_stack = no_stack;
  part.meanwhile = parts_of_division(share.meanwhile, part.ns, thread_of);
  return part;
}

}  // namespace

void for_each_thread_share(Division& division, const std::function<void(Share&)>& visit) {
  for (Share& share : division) {
    if (share.role != Share::Role::parked && share.role != Share::Role::threadless && !share.is_thread_shared)
      visit(share);
    for_each_thread_share(share.meanwhile, visit);
  }
}

std::vector<Part> parts_of_division(const Division& division, int64_t total_ns,
                                    const std::function<ThreadInfo(int64_t tid)>& thread_of) {
  std::vector<Part> parts;
  for (const Share& share : division) {
    if (share.role == Share::Role::queued) add_queued_parts(share, thread_of, parts);
    if (share.role == Share::Role::threadless && share.part && share.part->cause != Cause::unknown)
      parts.push_back(threadless_part(share, thread_of));
    if (share.role == Share::Role::upstream) parts.push_back(upstream_part(share, thread_of));
    if (share.role == Share::Role::parked && share.part) {
      add_to_like(parts, {ThreadState::blocked, share.part->cause, share.ns(), share.windows.size(),
                          share.part->stack});
    } else if (share.role == Share::Role::parked) {
      add_parked(share.ns(), share.windows.size(), parts);
    }
    if (share.role != Share::Role::own) continue;
    for (Part& part : share.breakdown->finish()) {
      part.process = share.process;
      if (part.cause == Cause::unknown && !share.process) continue;
      const auto await = std::ranges::find(share.awaits, part.stack, &Await::stack);
      const bool is_await = await != share.awaits.end();
      if (is_await) part.cause = await->cause;
      share.is_of_goroutine || is_await ? add_to_like(parts, std::move(part))
                                        : parts.push_back(std::move(part));
    }
  }
  for (const Part& part : parts) total_ns -= part.ns;
  if (total_ns > 0) parts.push_back({.ns = total_ns, .count = 1});
  sort_longest_first(parts);
  fold_shortest(parts);
  return parts;
}

}  // namespace weft::analysis
