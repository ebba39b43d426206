#pragma once

// Pairs the events that begin and end spans: keyed spans by key, scopes by `span_token`, probed calls by
// `goroutine` and `call_frame`, and those that have none of these by nesting on their thread.

#include <functional>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include <weft/reader.hpp>

#include "analysis/spans/open_scopes.hpp"
#include "base/id_map.hpp"

namespace weft::analysis {

class SpanTracker {
 public:
  explicit SpanTracker(const Reader& reader);
  SpanTracker(const SpanTracker&) = delete;

  /// Each kind's name, which is its events' without "_begin" and "_end".
  const std::vector<std::string>& names() const { return names_; }
  bool begins(const EventType& type) const { return roles_[type.index].step == Step::begin; }
  bool ends(const EventType& type) const { return roles_[type.index].step == Step::end; }
  bool resumes(const EventType& type) const { return roles_[type.index].step == Step::resume; }
  uint32_t kind_of(const EventType& type) const { return roles_[type.index].kind; }

  /// For an event that begins(). The reference lasts until the next call.
  Span& begin(const Event& event);
  /// For an event that ends(). Null if its beginning was not seen; otherwise it lasts until the next end.
  const Span* end(const Event& event);
  /// For any event but one that begins(). Unlike end(), it notices a pause, across which no span is paired.
  const Span* see_other(const Event& event) {
    const Step step = roles_[event.type().index].step;
    if (step == Step::resume) resume(event);
    return step == Step::end ? end(event) : nullptr;
  }
  /// Forgets the spans whose end may be among the lost events, so that no other's end is taken for theirs.
  void lose(const Loss& loss);

  /// Told of each span that a pause or a loss cuts off, innermost first. Its end is where the gap begins.
  std::function<void(const Span&)> on_cut = [](const Span&) {};
  /// Told of each span that its thread or goroutine seems to have left with no end, as by a longjmp. Its end
  /// is the event that shows it. If it was in a fibre after all, it can still end.
  std::function<void(const Span&)> on_left = [](const Span&) {};

  /// Gives the spans that have begun and may still be open, oldest first. That leaves out those that were cut
  /// off, and calls that later events show to have been left by an exception, a panic or a longjmp.
  void for_each_open(const std::function<void(const OpenSpan&)>& visit) const;

  /// Beginnings that have no end so far, and ends that had no beginning.
  uint64_t unpaired_count() const { return event_count_ - 2 * paired_count_; }

 private:
  enum class Step : uint8_t { none, begin, end, resume };
  struct Role {
    Step step = Step::none;
    uint32_t kind = 0;
    const Field* key = nullptr;
    const Field* goroutine = nullptr;
    const Field* scope_id = nullptr;
    ScopeId::Form form = ScopeId::Form::none;
    const Field* paused_ns = nullptr;

    uint64_t goroutine_of(const Event& event) const {
      return goroutine != nullptr ? event.value(*goroutine).bits() : 0;
    }
    ScopeId scope_id_of(const Event& event) const {
      return {form, scope_id != nullptr ? event.value(*scope_id).bits() : 0};
    }
  };
  struct GoCall {
    Span span;
    uint64_t call_frame = 0;
  };
  struct Gap {
    int64_t begin_ns;
    int64_t end_ns;
  };
  struct Key {
    uint32_t kind;
    uint64_t key;
    bool operator==(const Key&) const = default;
  };
  struct KeyHash {
    size_t operator()(const Key& key) const { return key.key * 31 + key.kind; }
  };

  Span& add_keyed(const Event& event, const Role& role, int64_t pid);
  Span& add_go_call(uint32_t kind, int64_t pid, uint64_t goroutine, uint64_t call_frame);
  // These move the span to `ended_`, if there is one.
  bool end_scope(const Event& event, const Role& role, int64_t tid);
  bool end_keyed(const Event& event, const Role& role);
  bool end_go_call(const Event& event, const Role& role, uint64_t goroutine);
  void resume(const Event& event);
  void take_go_calls(std::optional<int64_t> pid, std::vector<Span>& taken);
  void leave(Span span) const;
  void cut(std::vector<Span> spans, int64_t time_ns) const;
  void forget_older_keyed();
  void forget_older_go_calls();

  std::vector<std::string> names_;
  std::vector<Role> roles_;
  OpenScopes scopes_{[this](const Span& span) { leave(span); }};
  IdMap<int64_t> lost_until_by_tid_;
  std::unordered_multimap<Key, Span, KeyHash> keyed_;
  /// By process and goroutine, innermost last. No list is empty.
  std::map<std::pair<int64_t, uint64_t>, std::vector<GoCall>> go_calls_;
  std::vector<bool> has_been_left_;  ///< By kind: whether a goroutine was seen to leave such a call.
  /// The times of the losses, in order, by process; under 0 are those that name none.
  std::map<int64_t, std::vector<Gap>> gaps_;
  Span ended_;
  int64_t now_ns_ = 0;  ///< Of the latest beginning or end.
  uint64_t begun_count_ = 0;
  uint64_t event_count_ = 0;
  uint64_t paired_count_ = 0;
};

}  // namespace weft::analysis
