#pragma once

#include <functional>
#include <vector>

#include "model/trace.hpp"

namespace weft::reader {

using model::Record;

/// Gives the records of many streams in time order. Of equal times, the earlier stream's come first, and
/// reverse order is the exact opposite.
class Merger {
 public:
  struct Input {
    model::Stream* stream = nullptr;
    size_t trace = 0;
    int64_t offset_ns = 0;
    bool is_enabled = true;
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
    if (next_ != end_ && key_of(*next_) <= bound_) [[likely]]
      return next_++;
    return switch_stream();
  }

  /// Of the latest record.
  const model::Stream* stream() const { return stream_; }
  size_t trace() const { return lanes_[heap_[0].lane].input.trace; }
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
  };
  struct Head {
    int64_t key;
    size_t lane;
    bool operator<(const Head& other) const {
      return key < other.key || (key == other.key && lane < other.lane);
    }
  };

  /// Smaller keys come first in either direction.
  int64_t key_of(const Record& record) const { return record.time_ns ^ flip_; }
  /// Turns a lane's index into its input's, and back.
  size_t mirror(size_t index) const { return flip_ != 0 ? lanes_.size() - 1 - index : index; }
  void start_lanes(const std::vector<Input>& inputs, const model::Request& request, size_t resumed_count);
  const Record* switch_stream();
  bool refill(size_t index);
  void catch_up(size_t index);

  const Record* next_ = nullptr;
  const Record* end_ = nullptr;
  int64_t bound_ = 0;  ///< The current stream goes on up to this key.
  int64_t flip_ = 0;
  const model::Stream* stream_ = nullptr;  ///< Null until a record has been given.
  std::vector<Head> heap_;                 ///< The current stream is on top.
  std::vector<Lane> lanes_;
  std::optional<Mark> after_;
  WarningSink warn_;
};

/// Adds with saturation, and leaves INT64_MIN and INT64_MAX unchanged.
int64_t shift_time(int64_t time_ns, int64_t offset_ns);

}  // namespace weft::reader
