#pragma once

#include "convert/writer.hpp"

namespace weft::convert {

/// Passes on the selected events, and adds the beginning and end of every span that the selection would cut.
/// Those are the spans with either event selected, and those that last through the whole range of time.
class EventSelector {
 public:
  explicit EventSelector(const Job& job);
  EventSelector(const EventSelector&) = delete;

  /// Like run(), but only for the events with these names. It can be called before run().
  void first_pass(const std::set<std::string>& names, const Callback<Event>& on_event,
                  const Callback<Loss>& on_loss);
  /// Passes on every event and loss, and returns the number of events.
  uint64_t run(const auto& on_event, const Callback<Loss>& on_loss) {
    const Callback<Event> on_added = std::cref(on_event);
    follow_losses(job_.reader, on_added, on_loss);
    job_.reader.rewind();
    rewind_spans();
    uint64_t count = 0;
    job_.reader.iterate([&](const Event& event) {
      if (is_skipped_[event.type().index] != 0) return;
      if (kept_ != nullptr) pass_kept_before(&event, on_added);
      ++count;
      on_event(event);
    });
    pass_kept_before(nullptr, on_added);
    return count + added_count_;
  }
  /// How many of those events were outside the selection.
  uint64_t added_count() const { return added_count_; }

 private:
  void choose_spans(const std::vector<std::string>& names, Reader all, Reader selected);
  void follow_losses(Reader& reader, const Callback<Event>& on_added, const Callback<Loss>& on_loss);
  void rewind_spans();
  const Event* next_kept();
  /// Passes on the kept span events that precede `selected`, or for null all that are left.
  void pass_kept_before(const Event* selected, const Callback<Event>& on_event);

  const Job& job_;
  std::vector<uint8_t> is_skipped_;  ///< By EventType::index, as is the next.
  std::vector<uint8_t> is_span_;

  std::optional<Reader> spans_;  ///< Reads the events of all spans, whatever the selection.
  /// Whether to keep each event of `spans_`, in order: [0] for beginnings, [1] for ends and resumptions.
  std::vector<bool> is_kept_[2];
  size_t next_[2] = {};
  const Event* kept_ = nullptr;  ///< The next kept event to pass on.
  uint64_t added_count_ = 0;
};

}  // namespace weft::convert
