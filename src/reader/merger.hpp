#pragma once

#include <array>
#include <functional>
#include <vector>

#include "model/trace.hpp"

namespace weft::reader {

using model::Record;

/// Gives the records of many streams in time order. Of equal times, the earlier stream's come first, and
/// reverse order is the exact opposite.
///
/// Which of two busy streams comes next cannot be predicted. So the order of a few hundred records is worked
/// out at a time, in a loop that has no branch on it.
class Merger {
 public:
  struct Input {
    model::Stream* stream = nullptr;
    size_t trace = 0;
    int64_t offset_ns = 0;
    bool is_enabled = true;

    /// The same request in the stream's own times.
    model::Request own_request(model::Request request) const;
  };

  /// Identifies a record, even after the streams have been restarted.
  struct Mark {
    int64_t time_ns = 0;
    size_t input = 0;
    uint64_t position = 0;
    const EventType* type = nullptr;
  };

  using WarningSink = std::function<void(const Warning& warning, size_t trace)>;
  explicit Merger(WarningSink warn) : warn_(std::move(warn)) {}

  /// The request's times include the offsets. With `after`, everything up to that record is left out.
  void start(const std::vector<Input>& inputs, const model::Request& request,
             const std::optional<Mark>& after);

  /// Continues after all records have been returned and the streams have grown. New inputs come last. Returns
  /// the time of the first event, or INT64_MAX.
  int64_t resume(const std::vector<Input>& inputs, const model::Request& request);

  /// Null at the end. The record lasts until the next call.
  const Record* next() {
    if (next_ == end_ && !pick_more()) [[unlikely]]
      return nullptr;
    return next_++->record;
  }

  /// Of the latest record.
  const Input& input() const { return next_[-1].lane->input; }
  std::optional<Mark> mark() const;

 private:
  /// A stream as it is being merged. Lanes are in the order that breaks ties.
  struct Lane {
    Input input;
    model::Batch batch;
    const Record* next = nullptr;
    const Record* end = nullptr;
    bool has_more = false;
    bool is_catching_up = false;

    bool is_spent() const { return next == end; }
  };
  struct Head {
    int64_t key;
    size_t lane;
    bool operator<(const Head& other) const {
      return key < other.key || (key == other.key && lane < other.lane);
    }
  };
  struct Pick {
    const Record* record;
    const Lane* lane;
  };

  /// Smaller keys come first in either direction.
  int64_t key_of(const Record& record) const { return record.time_ns ^ flip_; }
  /// Turns a lane's index into its input's, and back.
  size_t mirror(size_t index) const { return flip_ != 0 ? lanes_.size() - 1 - index : index; }
  void start_lanes(const std::vector<Input>& inputs, const model::Request& request, size_t resumed_count);
  Head head_at(size_t place) const { return place < heap_.size() ? heap_[place] : Head{INT64_MAX, SIZE_MAX}; }
  bool pick_more();
  Pick* pick_from_first(Pick* out);
  Pick* pick_from_first_two(Pick* out);
  void sift_down(size_t place);
  bool refill(size_t index);
  void catch_up(size_t index);

  const Pick* next_ = nullptr;  ///< Null until a record has been given.
  const Pick* end_ = nullptr;
  int64_t flip_ = 0;
  std::array<Pick, 256> picks_{};
  /// A spent lane keeps the key of its last record, and so stays on top until its picks have been given.
  std::vector<Head> heap_;
  std::vector<Lane> lanes_;
  std::optional<Mark> after_;
  WarningSink warn_;
};

/// Adds with saturation, and leaves INT64_MIN and INT64_MAX unchanged.
int64_t shift_time(int64_t time_ns, int64_t offset_ns);

}  // namespace weft::reader
