#pragma once

// The open spans that go with a function's frame: WEFT_SPANs and probed calls.
//
// Most nest on their thread, so each thread has a stack, and an end nearly always matches its top. A scope
// that turns out not to nest moves to a map, where an end from any thread finds it. It is either in a
// suspended coroutine or fibre, or was left by an exception or a longjmp. Addresses tell which is likelier.

#include <compare>
#include <functional>
#include <map>
#include <vector>

#include "base/id_map.hpp"
#include "spans/span.hpp"

namespace weft::spans {

struct Scope {
  /// What later events on its thread say about a scope that has not ended.
  enum class Status : uint8_t {
    open,
    unsure,  ///< It was abandoned, unless it is on another fibre's stack.
    abandoned,
  };
  Span span;
  ScopeId id;
  Status status = Status::open;
};

class OpenScopes {
 public:
  /// `on_abandoned` is like SpanPairer's, except that its spans have no end time.
  explicit OpenScopes(std::function<void(const Span&)> on_abandoned)
      : on_abandoned_(std::move(on_abandoned)) {}

  /// The caller fills in the span. The reference lasts until the next call.
  Span& add(uint32_t family, int64_t pid, int64_t tid, ScopeId id, uint64_t number);
  /// Moves the span that this end belongs to into `ended`. False if there is none.
  bool take(uint32_t family, int64_t pid, int64_t tid, ScopeId id, Span& ended);
  /// Moves the spans of the scopes that `is_taken` picks into `taken`.
  void take_if(const std::function<bool(const Scope&)>& is_taken, std::vector<Span>& taken);
  /// The same for those that began on one thread.
  void take_thread(int64_t tid, std::vector<Span>& taken);

  void for_each(const std::function<void(const Scope&)>& visit) const;
  /// Whether the process is known to switch stacks, because a scope ended after its thread had been seen
  /// outside it.
  bool has_fibres(int64_t pid) const { return processes_with_fibres_.find(pid) != nullptr; }

  /// Counts the threads and the unnested scopes. Each thread's stack has a bound of its own.
  size_t size() const { return stacks_.size() + unnested_.size(); }
  void forget_older_half();

 private:
  using Stack = std::vector<Scope>;
  struct Key {
    int64_t process;
    uint64_t id;
    uint32_t family;
    uint64_t number;
    auto operator<=>(const Key&) const = default;
  };

  Scope& add_unnested(const Scope& scope);
  void update_status(Scope& scope, uint32_t outer_family, ScopeId outer) const;
  void make_room(Stack& stack, uint32_t family, ScopeId id);
  void end_within(Stack& stack, Stack::iterator scope);
  bool take_unnested(uint32_t family, int64_t pid, int64_t tid, ScopeId id, Span& ended);
  bool take_from_stack(Stack& stack, uint32_t family, ScopeId id, Span& ended);

  std::function<void(const Span&)> on_abandoned_;
  IdMap<Stack> stacks_;  ///< By thread.
  std::map<Key, Scope> unnested_;
  IdMap<bool> processes_with_fibres_;
};

}  // namespace weft::spans
