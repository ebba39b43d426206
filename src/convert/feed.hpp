#pragma once

#include "convert/writer.hpp"

namespace weft::convert {

/// Gives the selected events, and both ends of every span that the selection would cut: one that has an end
/// in it, or that lasts through its range of time.
class Feed {
 public:
  /// Opens the job's traces anew, with their offsets, and with the selection if that is asked for.
  using Reopen = std::function<Reader(bool selects)>;

  Feed(const Job& job, const Reopen& reopen);
  Feed(const Feed&) = delete;

  /// Goes through all of it; it can be called again. Returns how many events it gave.
  uint64_t run(const Callback<Event>& on_event, const Callback<Loss>& on_loss);
  /// How many of those were outside the selection.
  uint64_t added_count() const { return added_count_; }

 private:
  void choose_spans(const std::vector<std::string>& names, Reader selected);
  const Event* next_kept();

  const Job& job_;
  const Callback<Loss>* on_loss_ = nullptr;
  std::vector<uint8_t> is_skipped_;  ///< By EventType::index, as is the next.
  std::vector<uint8_t> is_span_;

  std::optional<Reader> spans_;  ///< Of the events of all spans, whatever the selection.
  /// For each of the beginnings that it gives, and for each of the ends.
  std::vector<bool> is_kept_[2];
  size_t next_[2] = {};
  uint64_t added_count_ = 0;
};

}  // namespace weft::convert
