#pragma once

// Pairs the events that begin and end spans: scopes by nesting, keyed spans by key, probes by call_frame.

#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include <weft/reader.hpp>

#include "base/id_map.hpp"

namespace weft::analysis {

struct Span {
  uint32_t kind = 0;  ///< Its place in SpanTracker::names().
  bool is_keyed = false;
  int64_t begin_ns = 0;
  int64_t end_ns = 0;
  int64_t pid = 0;
  int64_t tid = 0;      ///< Where it began.
  int64_t end_tid = 0;  ///< Another only for a keyed span.
  uint64_t number = 0;  ///< Counts the beginnings, so it is the same whenever the trace is read again.
  // For the caller, who can set these at the beginning and finds them at the end.
  bool is_marked = false;
  size_t slot = 0;

  int64_t duration_ns() const { return end_ns - begin_ns; }
};

class SpanTracker {
 public:
  explicit SpanTracker(const Reader& reader);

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

  /// Beginnings that have no end so far, and ends that had no beginning.
  uint64_t unpaired_count() const { return event_count_ - 2 * paired_count_; }

 private:
  enum class Step : uint8_t { none, begin, end, resume };
  struct Role {
    Step step = Step::none;
    uint32_t kind = 0;
    const Field* key = nullptr;
    const Field* call_frame = nullptr;
    const Field* paused_ns = nullptr;
  };
  struct Scope {
    Span span;
    uint64_t call_frame = 0;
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
  Span& add_scope(const Event& event, const Role& role, int64_t tid);
  // These move the span to `ended_`, if there is one.
  bool end_scope(const Event& event, const Role& role, int64_t tid);
  bool end_keyed(const Event& event, const Role& role);
  void resume(const Event& event);
  void cut(Span span, int64_t time_ns) const;
  void cut_scopes(std::vector<Scope>& scopes, int64_t time_ns, const auto& is_cut) const;
  void forget_oldest();

  std::vector<std::string> names_;
  std::vector<Role> roles_;
  IdMap<std::vector<Scope>> scopes_by_tid_;
  IdMap<int64_t> lost_until_by_tid_;
  std::unordered_multimap<Key, Span, KeyHash> keyed_;
  Span ended_;
  uint64_t begun_count_ = 0;
  uint64_t event_count_ = 0;
  uint64_t paired_count_ = 0;
};

}  // namespace weft::analysis
