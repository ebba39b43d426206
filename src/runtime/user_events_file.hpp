#pragma once

// The runtime's one lasting descriptor.

#include <cstdint>

namespace weft::runtime {

class UserEventsFile {
 public:
  /// Finds user_events_data and opens it at a high number, out of the program's way.
  bool open();
  /// Closes the descriptor if it is still ours.
  void close();

  /// Whether the number still means that file: daemons close what they did not open, and reuse the numbers.
  bool is_still_ours() const;
  int get() const { return number_; }

 private:
  bool open_at(const char* path);
  bool open_in_mounts();

  int number_ = -1;
  uint64_t device_ = 0;
  uint64_t inode_ = 0;
};

}  // namespace weft::runtime
