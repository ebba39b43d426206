#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>

namespace weft::capture {

/// The calls in progress, for the functions that have tail calls or shared returns. There is a method for
/// each Action::Kind.
///
/// An exception or a longjmp ends a call without hitting a probe. Such a call is discarded when its stack
/// address is used again, so that no later return is mistaken for its end.
class OpenCalls {
 public:
  /// The key has no thread id, as a fibre can move between threads.
  struct Key {
    uint32_t pid;
    uint32_t function;
    uint64_t goroutine;
    uint64_t frame;

    bool operator==(const Key&) const = default;
  };

  /// False if this is a call that has jumped back to its start.
  bool begin(const Key& key, uint64_t return_address);
  void loop_jump(const Key& key, uint64_t return_address);
  void tail_jump(const Key& key);
  void tail_entry(const Key& key);
  /// Whether there was such a call.
  bool end(const Key& key, uint64_t return_address);
  /// Whether the call must be ended now, because its return to the caller will not be seen.
  bool unfollowed_jump(const Key& key, uint64_t return_address);
  void call_site(const Key& key, uint64_t return_address);
  /// How many calls end here.
  size_t call_site_return(const Key& key);

  /// For when hits have been lost.
  void clear() { frames_.clear(); }

 private:
  struct Frame {
    uint64_t return_address = 0;
    uint64_t number = 0;  ///< Later ones have higher numbers.
    bool is_open = false;
    bool is_jumping = false;
    bool has_call_site = false;
    /// The calls that have jumped to unknown code, and end when control returns to the call site.
    size_t pending_count = 0;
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
