#pragma once

#include "convert/writer.hpp"

namespace weft::convert {

/// Gives the selected events, and both ends of every span that the selection would cut: one that has an end
/// in it, or that lasts through its range of time.
class Feed {
 public:
  explicit Feed(const Job& job);
  Feed(const Feed&) = delete;

  /// Gives the events of those names alone, and the losses. It can come before run().
  void preview(const std::set<std::string>& names, const Callback<Event>& on_event,
               const Callback<Loss>& on_loss);
  /// Goes through all of it. Returns how many events it gave.
  uint64_t run(const auto& on_event, const Callback<Loss>& on_loss) {
    const Callback<Event> on_added = std::cref(on_event);
    follow_losses(job_.reader, on_added, on_loss);
    job_.reader.rewind();
    rewind_spans();
    uint64_t count = 0;
    job_.reader.iterate([&](const Event& event) {
      if (is_skipped_[event.type().index] != 0) return;
      if (kept_ != nullptr) catch_up(&event, on_added);
      ++count;
      on_event(event);
    });
    catch_up(nullptr, on_added);
    return count + added_count_;
  }
  /// How many of those were outside the selection.
  uint64_t added_count() const { return added_count_; }

 private:
  void choose_spans(const std::vector<std::string>& names, Reader all, Reader selected);
  void follow_losses(Reader& reader, const Callback<Event>& on_added, const Callback<Loss>& on_loss);
  void rewind_spans();
  const Event* next_kept();
  /// Gives the kept events that come before a selected one, or all that are left.
  void catch_up(const Event* selected, const Callback<Event>& on_event);

  const Job& job_;
  std::vector<uint8_t> is_skipped_;  ///< By EventType::index, as is the next.
  std::vector<uint8_t> is_span_;

  std::optional<Reader> spans_;  ///< Of the events of all spans, whatever the selection.
  /// For each of the beginnings that it gives, and for each of the ends, among which is that of a pause.
  std::vector<bool> is_kept_[2];
  size_t next_[2] = {};
  const Event* kept_ = nullptr;  ///< The next one to give.
  uint64_t added_count_ = 0;
};

}  // namespace weft::convert
