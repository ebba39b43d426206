#pragma once

// Turns a trace's events into spans. It names them, and follows losses and pauses; a SpanPairer does the
// pairing.

#include <string>

#include <weft/reader.hpp>

#include "analysis/spans/between.hpp"
#include "analysis/spans/span.hpp"
#include "spans/span_pairer.hpp"

namespace weft::analysis {

class SpanTracker : private spans::SpanPairer {
 public:
  /// At most this many different names are taken from fields. Further spans get their family's name.
  static constexpr size_t max_field_names = 4096;

  /// With `between`, it pairs those events and no others.
  explicit SpanTracker(const Reader& reader, const std::optional<EventPair>& between = std::nullopt);
  SpanTracker(const SpanTracker&) = delete;

  /// By Span::kind. It starts with the families' names. begin() adds those that it finds in fields, so two
  /// passes over the same events number them alike.
  const std::vector<std::string>& names() const { return names_; }
  /// The kind with that name, which is added to names() if it is new.
  uint32_t kind_named(std::string_view name);
  /// Whether begin() can add to names().
  bool takes_names_from_fields() const;
  bool begins(const EventType& type) const { return plans_[type.index].role == model::Role::span_begin; }
  bool ends(const EventType& type) const { return plans_[type.index].role == model::Role::span_end; }
  bool resumes(const EventType& type) const { return plans_[type.index].role == model::Role::resume; }
  /// The Span::family of a type that begins() or ends().
  uint32_t kind_of(const EventType& type) const { return plans_[type.index].family; }
  const model::SpanMeaning& meaning_of(const EventType& type) const { return *plans_[type.index].meaning; }
  /// Whether an event that ends() says only that the real end is not known.
  bool cuts(const Event& event) const {
    const Field* const flag = meaning_of(event.type()).is_cut;
    return flag != nullptr && event.value(*flag).bits() != 0;
  }

  /// For an event that begins(). The reference lasts until the next call.
  Span& begin(const Event& event);
  /// For an event that ends(). Null if its beginning was not seen; otherwise it lasts until the next end.
  const Span* end(const Event& event);
  /// For any event but one that begins(). Unlike end(), it notices a pause, across which no span is paired.
  const Span* see_other(const Event& event) {
    if (resumes(event.type())) resume(event);
    return ends(event.type()) ? end(event) : nullptr;
  }
  /// Forgets the spans whose end may be among the lost events, so that no other's end is taken for theirs.
  void lose(const Loss& loss);

  using SpanPairer::on_abandoned;
  using SpanPairer::on_cut;

  /// Visits the spans that may still be open, oldest first. It skips those that were cut off, and calls that
  /// were abandoned by an exception, a panic or a longjmp.
  void for_each_open(const std::function<void(const OpenSpan&)>& visit) const;

 private:
  /// What is done with the events of one type.
  struct Plan {
    model::Role role = model::Role::none;
    uint32_t family = 0;
    const model::SpanMeaning* meaning = nullptr;
  };
  struct LostTime {
    int64_t begin_ns;
    int64_t end_ns;
  };

  static spans::SpanEvent input_of(const Event& event, const Plan& plan);
  uint32_t kind_from_field(const Event& event, const Plan& plan);
  uint32_t bounded_kind(std::string_view name, const Plan& plan);
  uint32_t kind_of_function(const EventType& type, const Value& function, const Plan& plan);
  void resume(const Event& event);

  std::vector<BetweenRole> between_;
  std::vector<std::string> names_;
  std::map<std::string, uint32_t, std::less<>> kinds_by_name_;
  std::map<std::pair<size_t, uint64_t>, uint32_t> kinds_by_address_;  ///< By EventType::index and function.
  size_t family_count_ = 0;
  std::vector<Plan> plans_;  ///< By EventType::index.
  /// In order, by process. Under 0 are the losses that name none.
  std::map<int64_t, std::vector<LostTime>> lost_times_;
};

}  // namespace weft::analysis
