#pragma once

// The spill files that threads share during a job of the mapper. The last thread to use one after the job
// closes it. The mapper's thread runs some of this, so it calls no library and uses no thread-local storage.

#include "wire/ring.hpp"

namespace weft::runtime {

struct SpillFile {
  /// 0 if this entry is free. Otherwise its owner, whether others may use it, and how many threads do.
  wire::Atomic64 state;
  std::atomic<uint32_t> free_bytes;
  std::atomic<bool> has_overflowed;
  int descriptor;
  uint64_t identity;  ///< Tells it from a file that the program has given its number.
};

/// A thread's use of a spill file. The thread has blocked signals.
class SpillFileUse {
 public:
  /// Joins a file that this process has open for the recorder, if there is one.
  SpillFileUse(unsigned recorder, uint32_t generation, uint32_t pid);
  SpillFileUse(const SpillFileUse&) = delete;
  ~SpillFileUse();

  /// Null if there was none to join.
  SpillFile* file() const { return file_; }
  /// Takes over a new file, and offers it to other threads.
  void share(int descriptor, uint32_t max_bytes);

 private:
  unsigned recorder_;
  uint64_t owner_;
  SpillFile* file_ = nullptr;
  SpillFile unshared_{};  ///< For a file that finds no free entry.
};

// Called as a job begins and as it ends. Without the first, the second makes no system call.
void keep_spill_files();
void close_spill_files();

}  // namespace weft::runtime
