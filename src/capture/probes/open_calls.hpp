#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>

namespace weft::capture {

/// The calls that are under way, of the functions that need them known. The methods answer to Action::Kind.
///
/// An exception or a longjmp ends a call unseen. Such a call is found out when its place on the stack is used
/// again, so that no later return is taken for its end.
class OpenCalls {
 public:
  /// No thread is part of it, as a fibre can move between threads.
  struct Key {
    uint32_t pid;
    uint32_t function;
    uint64_t goroutine;
    uint64_t frame;

    bool operator==(const Key&) const = default;
  };

  /// False if this is a call that has jumped back to its start.
  bool begin(const Key& key, uint64_t return_address);
  void repeat(const Key& key, uint64_t return_address);
  void jump(const Key& key);
  void arrive(const Key& key);
  /// Whether there was such a call.
  bool end(const Key& key, uint64_t return_address);
  /// Whether this is the last that will be seen of a call.
  bool leave(const Key& key, uint64_t return_address);
  void watch(const Key& key, uint64_t return_address);
  /// How many calls end here.
  size_t resume(const Key& key);

  /// For when hits have been lost.
  void clear() { frames_.clear(); }

 private:
  struct Frame {
    uint64_t return_address = 0;
    uint64_t number = 0;  ///< Later ones have higher numbers.
    bool is_open = false;
    bool is_jumping = false;
    bool is_watched = false;
    size_t awaited_count = 0;  ///< The calls that have left, and will end when the watched one returns.
  };
  struct KeyHash {
    size_t operator()(const Key& key) const {
      return ((key.goroutine * 31 + key.pid) * 31 + key.function) * 65'599 + key.frame;
    }
  };

  Frame& frame_for(const Key& key, uint64_t return_address);

  std::unordered_map<Key, Frame, KeyHash> frames_;
  uint64_t frame_count_ = 0;
};

}  // namespace weft::capture
