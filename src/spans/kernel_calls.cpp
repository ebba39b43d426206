#include "spans/kernel_calls.hpp"

namespace weft::spans {
namespace {

/// The kernel follows 50 levels.
constexpr size_t max_nested_kernel_calls = 1024;

}  // namespace

/// Every CPU's idle thread has the id 0.
int64_t KernelCalls::thread_of(const SpanEvent& event) {
  return event.tid != 0 ? event.tid : INT64_MIN + event.cpu;
}

void KernelCalls::cut_from(Calls& calls, int64_t depth) const {
  for (; !calls.empty() && (calls.back().depth >= depth || calls.size() == max_nested_kernel_calls);
       calls.pop_back())
    on_cut_(calls.back().span);
}

Span& KernelCalls::begin(const SpanEvent& begin, uint64_t /*number*/) {
  if (open_.size() > max_open_spans)
    erase_older_half(open_, [](const Calls& calls) { return calls.back().span.number; });
  Calls& calls = open_[thread_of(begin)];
  cut_from(calls, begin.depth);
  return calls.emplace_back(Call{.depth = begin.depth}).span;
}

bool KernelCalls::end(const SpanEvent& end, Span& ended) {
  const auto place = open_.find(thread_of(end));
  if (place == open_.end()) return false;
  Calls& calls = place->second;
  cut_from(calls, int64_t{end.depth} + 1);
  // While one CPU loses events, a thread can begin a call on another, and return from it unseen.
  if (!calls.empty() && calls.back().span.begin_ns < lost_until_ns_ && end.time_ns >= lost_until_ns_)
    cut_from(calls, end.depth);
  const bool is_found = !calls.empty() && calls.back().depth == end.depth;
  if (is_found) {
    ended = calls.back().span;
    calls.pop_back();
  }
  if (calls.empty()) open_.erase(place);
  return is_found;
}

void KernelCalls::take_lost(const Loss& loss, std::vector<Span>& taken) {
  // The kernel's losses name no process.
  if (loss.pid || loss.tid) return;
  lost_until_ns_ = std::max(lost_until_ns_, loss.end_ns);
  take_all(taken);
}

void KernelCalls::take_all(std::vector<Span>& taken) {
  for_each_open([&](const Span& span, bool, bool) { taken.push_back(span); });
  open_.clear();
}

void KernelCalls::for_each_open(const OnOpen& on_open) const {
  for (const auto& [thread, calls] : open_) {
    for (const Call& call : calls) on_open(call.span, false, false);
  }
}

}  // namespace weft::spans
