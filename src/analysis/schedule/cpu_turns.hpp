#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace weft::analysis {

/// The threads that have run on one CPU lately. A turn lasts from one switch to the next.
class CpuTurns {
 public:
  static constexpr int64_t idle = 0;
  static constexpr int64_t nobody_known = INT64_MIN;

  struct Turn {
    int64_t holder = nobody_known;
    int64_t begin_ns = 0;
    int64_t end_ns = 0;
    /// Whether other threads ran during it too. A trace lacks the switches between threads that it does not
    /// record.
    bool is_shared = false;
  };
  using OnTurn = std::function<void(const Turn&)>;

  int64_t holder() const { return holder_; }
  /// For when other threads may have had a part of the present turn.
  void forget_holder() { holder_ = nobody_known; }
  /// Ends the present turn, at whose end `leaving` had the CPU, and begins that of `arriving`.
  void pass(int64_t leaving, int64_t arriving, int64_t time_ns);
  /// Threads that are not recorded have passed the CPU among them, until `arriving` got it at that time.
  void pass_unseen(int64_t arriving, int64_t time_ns);
  /// Earlier turns have been forgotten.
  int64_t known_since_ns() const {
    return count_ > most_turns ? past_[count_ % most_turns].begin_ns : INT64_MIN;
  }
  /// Gives turns that cover the whole of a stretch of time, latest first.
  void divide(int64_t begin_ns, int64_t end_ns, const OnTurn& on_turn) const;

 private:
  static constexpr size_t most_turns = 4096;

  void end_turn(const Turn& turn, int64_t arriving);

  int64_t holder_ = nobody_known;
  int64_t since_ns_ = INT64_MIN;
  std::vector<Turn> past_;  ///< A ring.
  size_t count_ = 0;
};

}  // namespace weft::analysis
