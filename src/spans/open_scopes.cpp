#include "spans/open_scopes.hpp"

#include <algorithm>

namespace weft::spans {
namespace {

using Status = Scope::Status;
using Form = ScopeId::Form;

constexpr size_t max_nested_scopes = 1 << 14;
/// With more than these, a thread is forgotten whenever it has no open scope.
constexpr size_t many_threads = 4096;

// Two addresses are on one stack if they are closer than a small fibre's stack is long, and on two if they
// are further apart than a thread's stack is long.
constexpr uint64_t small_stack_bytes = 16 << 10;
constexpr uint64_t large_stack_bytes = 8 << 20;

/// In a trace without process ids, each thread counts as a process.
int64_t process_of(int64_t pid, int64_t tid) { return pid != 0 ? pid : -tid; }

/// The status of an open scope, once its thread is seen in `outer`, which lies outside it.
Status status_outside(ScopeId id, ScopeId outer) {
  // Python and Rust end a span however its block is left.
  if (id.is_defined()) return Status::open;
  const uint64_t address = id.stack_address(), other = outer.stack_address();
  if (address == 0) return Status::abandoned;
  if (other == 0) return Status::unsure;
  const uint64_t distance = std::max(address, other) - std::min(address, other);
  return distance < small_stack_bytes   ? Status::abandoned
         : distance < large_stack_bytes ? Status::unsure
                                        : Status::open;
}

/// Whether a scope that begins lies outside an open one. Stacks grow down, but the variables of one function,
/// which tokens point to, are in no order.
bool begins_outside(ScopeId id, ScopeId open) {
  const uint64_t address = id.stack_address(), other = open.stack_address();
  if (address < other || other == 0) return false;
  return address == other || id.form == Form::call_frame || open.form == Form::call_frame;
}

bool is_match(const Scope& scope, uint32_t family, ScopeId id) {
  return scope.span.family == family && scope.id.value == id.value;
}

}  // namespace

Span& OpenScopes::add(uint32_t family, int64_t pid, int64_t tid, ScopeId id, uint64_t number) {
  if (id.is_in_coroutine()) [[unlikely]]
    return add_unnested({{.pid = pid, .tid = tid, .number = number, .family = family}, id}).span;
  Stack& stack = stacks_[tid];
  if (!stack.empty() && (begins_outside(id, stack.back().id) || stack.size() == max_nested_scopes))
    make_room(stack, family, id);
  Scope& scope = stack.emplace_back();
  scope.id = id;
  return scope.span;
}

Scope& OpenScopes::add_unnested(const Scope& scope) {
  const Span& span = scope.span;
  return unnested_[{process_of(span.pid, span.tid), scope.id.value, span.family, span.number}] = scope;
}

/// Called once a scope's thread is seen outside it. Fibres that take turns mostly run the same code, so an
/// unsure scope counts as abandoned only if the outer one is of another family.
void OpenScopes::update_status(Scope& scope, uint32_t outer_family, ScopeId outer) const {
  if (scope.status == Status::abandoned) return;
  scope.status = status_outside(scope.id, outer);
  if (scope.status == Status::abandoned ||
      (scope.status == Status::unsure && scope.span.family != outer_family && !has_fibres(scope.span.pid))) {
    on_abandoned_(scope.span);
  }
}

void OpenScopes::make_room(Stack& stack, uint32_t family, ScopeId id) {
  for (; !stack.empty() && begins_outside(id, stack.back().id); stack.pop_back())
    update_status(add_unnested(stack.back()), family, id);
  if (stack.size() < max_nested_scopes) return;
  const auto middle = stack.begin() + max_nested_scopes / 2;
  for (auto scope = stack.begin(); scope != middle; ++scope) {
    if (scope->id.value != 0) add_unnested(*scope);
  }
  stack.erase(stack.begin(), middle);
}

bool OpenScopes::take(uint32_t family, int64_t pid, int64_t tid, ScopeId id, Span& ended) {
  Stack* const stack = id.is_in_coroutine() ? nullptr : stacks_.find(tid);
  if (stack != nullptr && !stack->empty() && is_match(stack->back(), family, id)) [[likely]] {
    ended = stack->back().span;
    stack->pop_back();
  } else if (!take_unnested(family, pid, tid, id, ended)) {
    return false;
  }
  if (stack != nullptr && stack->empty() && stacks_.size() > many_threads) stacks_.erase(tid);
  return true;
}

bool OpenScopes::take_unnested(uint32_t family, int64_t pid, int64_t tid, ScopeId id, Span& ended) {
  Stack* const own_stack = id.is_in_coroutine() ? nullptr : stacks_.find(tid);
  if (own_stack != nullptr && take_from_stack(*own_stack, family, id, ended)) return true;
  if (id.value == 0) return false;

  const Key latest = {process_of(pid, tid), id.value, family, UINT64_MAX};
  if (auto place = unnested_.upper_bound(latest); place != unnested_.begin()) {
    const auto& [key, scope] = *--place;
    if (key.process == latest.process && key.id == id.value && key.family == family) {
      ended = scope.span;
      if (scope.status == Status::unsure) processes_with_fibres_[pid] = true;
      unnested_.erase(place);
      return true;
    }
  }
  if (id.is_in_coroutine() || pid == 0) return false;

  // A fibre that has moved from another thread. Those that began there after it are still open.
  for (auto& [other_tid, stack] : stacks_) {
    if (stack.empty() || stack.back().span.pid != pid) continue;
    const auto scope = std::find_if(stack.rbegin(), stack.rend(),
                                    [&](const Scope& open) { return is_match(open, family, id); });
    if (scope == stack.rend()) continue;
    ended = scope->span;
    stack.erase(std::next(scope).base());
    processes_with_fibres_[pid] = true;
    return true;
  }
  return false;
}

bool OpenScopes::take_from_stack(Stack& stack, uint32_t family, ScopeId id, Span& ended) {
  const auto scope = std::find_if(stack.rbegin(), stack.rend(),
                                  [&](const Scope& open) { return is_match(open, family, id); });
  if (scope == stack.rend()) return false;
  ended = scope->span;
  end_within(stack, std::next(scope).base());
  return true;
}

/// Removes a scope that has ended. The scopes above it move to the map, except those with no id, whose ends
/// can find them only on the stack.
void OpenScopes::end_within(Stack& stack, Stack::iterator scope) {
  const uint32_t outer_family = scope->span.family;
  const ScopeId outer = scope->id;
  auto kept_end = scope;
  for (auto above = std::next(scope); above != stack.end(); ++above) {
    update_status(*above, outer_family, outer);
    if (above->id.value != 0) {
      add_unnested(*above);
    } else {
      *kept_end++ = *above;
    }
  }
  stack.erase(kept_end, stack.end());
}

void OpenScopes::take_if(const std::function<bool(const Scope&)>& is_taken, std::vector<Span>& taken) {
  const auto take_one = [&](const Scope& scope) {
    if (!is_taken(scope)) return false;
    taken.push_back(scope.span);
    return true;
  };
  for (auto& [tid, stack] : stacks_) std::erase_if(stack, take_one);
  std::erase_if(unnested_, [&](const auto& entry) { return take_one(entry.second); });
}

void OpenScopes::take_thread(int64_t tid, std::vector<Span>& taken) {
  if (Stack* const stack = stacks_.find(tid)) {
    for (const Scope& scope : *stack) taken.push_back(scope.span);
    stack->clear();
  }
  std::erase_if(unnested_, [&](const auto& entry) {
    if (entry.second.span.tid == tid) taken.push_back(entry.second.span);
    return entry.second.span.tid == tid;
  });
}

void OpenScopes::for_each(const std::function<void(const Scope&)>& visit) const {
  for (const auto& [tid, stack] : stacks_) std::ranges::for_each(stack, std::cref(visit));
  for (const auto& [key, scope] : unnested_) visit(scope);
}

/// Abandoned scopes are forgotten first.
void OpenScopes::forget_older_half() {
  const auto age_of = [](const Scope& scope) {
    return std::pair(scope.status != Status::abandoned, scope.span.number);
  };
  const auto age_of_stack = [&](const Stack& stack) {
    return stack.empty() ? std::pair(false, uint64_t{0}) : age_of(stack.back());
  };
  std::vector<std::pair<bool, uint64_t>> ages;
  for (const auto& [tid, stack] : stacks_) ages.push_back(age_of_stack(stack));
  for (const auto& [key, scope] : unnested_) ages.push_back(age_of(scope));
  const auto middle = ages.begin() + std::ssize(ages) / 2;
  std::ranges::nth_element(ages, middle);
  stacks_.erase_if([&](const auto& entry) { return age_of_stack(entry.second) <= *middle; });
  std::erase_if(unnested_, [&](const auto& entry) { return age_of(entry.second) <= *middle; });
}

}  // namespace weft::spans
