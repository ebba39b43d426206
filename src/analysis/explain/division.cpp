#include "analysis/explain/division.hpp"

#include "analysis/explain/breakdown.hpp"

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

Part queued_part(const Share& share, ThreadInfo thread) {
  Part part = {ThreadState::runnable, Cause::queued, share.ns(), share.windows.size()};
  part.request = share.request;
  part.other = std::move(thread);
  part.meanwhile = share.breakdown->finish();
  // Where the server was says more than a wait for a CPU in the middle of that.
  const auto placed = std::ranges::find_if(part.meanwhile, [&](const Part& each) {
    return each.state != ThreadState::runnable && each.stack != no_stack && each.ns >= part.ns / 20;
  });
  const Part& instead = placed != part.meanwhile.end() ? *placed : part.meanwhile[0];
  part.stack = part.other_stack = instead.stack;
  part.within = instead.within;
  return part;
}

Part upstream_part(const Share& share, const std::function<ThreadInfo(int64_t)>& thread_of) {
  Part part;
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
  part.meanwhile = parts_of_division(share.upstream, part.ns, thread_of);
  return part;
}

}  // namespace

void for_each_thread_share(Division& division, const std::function<void(Share&)>& visit) {
  for (Share& share : division) {
    if (share.role != Share::Role::parked && !share.is_thread_shared) visit(share);
    for_each_thread_share(share.upstream, visit);
  }
}

std::vector<Part> parts_of_division(const Division& division, int64_t total_ns,
                                    const std::function<ThreadInfo(int64_t tid)>& thread_of) {
  std::vector<Part> parts;
  for (const Share& share : division) {
    if (share.role == Share::Role::queued) parts.push_back(queued_part(share, thread_of(share.tid)));
    if (share.role == Share::Role::upstream) parts.push_back(upstream_part(share, thread_of));
    if (share.role == Share::Role::parked) {
      parts.push_back({ThreadState::blocked, Cause::poll, share.ns(), share.windows.size()});
      parts.back().is_parked = true;
    }
    if (share.role != Share::Role::own) continue;
    for (Part& part : share.breakdown->finish()) {
      part.process = share.process;
      if (part.cause != Cause::unknown || share.process) parts.push_back(std::move(part));
    }
  }
  for (const Part& part : parts) total_ns -= part.ns;
  if (total_ns > 0) parts.push_back({.ns = total_ns, .count = 1});
  sort_longest_first(parts);
  fold_shortest(parts);
  return parts;
}

}  // namespace weft::analysis
