#include "runtime/spill_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "runtime/memory.hpp"
#include "runtime/system_call.hpp"

namespace weft::runtime {
namespace {

// SpillFile::state:  | pid (24 bits) | the recorder's generation (8) | is_open (1) | users (31) |
constexpr unsigned pid_shift = 40;
constexpr unsigned generation_shift = 32;
constexpr uint64_t is_open = uint64_t{1} << 31;
constexpr uint64_t user_mask = is_open - 1;

/// Threads that find no file each make one, so a recorder can have several.
constinit SpillFile spill_files[wire::max_recorders][4]{};
constinit std::atomic<bool> has_job{};

/// 0 if it is closed.
uint64_t identity_of(int descriptor) {
  struct statx status;
  if (raw_system_call(SYS_statx, descriptor, reinterpret_cast<long>(""), AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
                      STATX_INO, reinterpret_cast<long>(&status)) != 0)
    return 0;
  return status.stx_ino ^ uint64_t { status.stx_dev_major } << 52 ^ uint64_t { status.stx_dev_minor } << 32;
}

bool is_still_ours(const SpillFile& file) { return identity_of(file.descriptor) == file.identity; }

/// Does nothing unless the file still has that state.
void close_file(SpillFile& file, uint64_t state) {
  if (!file.state.compare_exchange_strong(state, state & ~is_open)) return;
  if (is_still_ours(file)) close_descriptor(file.descriptor);
  file.state.store(0);
}

void leave(SpillFile& file, bool may_keep) {
  const uint64_t state = --file.state;
  if ((state & user_mask) == 0 && !(may_keep && has_job.load())) close_file(file, state);
}

bool join(SpillFile& file, uint64_t owner) {
  for (uint64_t state = file.state.load(); (state & ~user_mask) == (owner | is_open);) {
    if (!file.state.compare_exchange_weak(state, state + 1)) continue;
    if (is_still_ours(file)) return true;
    leave(file, false);
    break;
  }
  return false;
}

}  // namespace

SpillFileUse::SpillFileUse(unsigned recorder, uint32_t generation, uint32_t pid)
    : recorder_(recorder),
      owner_(uint64_t{pid} << pid_shift | uint64_t{generation & 0xff} << generation_shift) {
  for (SpillFile& file : spill_files[recorder]) {
    if (file_ == nullptr && join(file, owner_)) file_ = &file;
  }
}

SpillFileUse::~SpillFileUse() {
  if (file_ != nullptr) leave(*file_, file_ != &unshared_);
}

void SpillFileUse::share(int descriptor, uint32_t max_bytes) {
  file_ = &unshared_;
  for (SpillFile& file : spill_files[recorder_]) {
    if (uint64_t none = 0; file_ == &unshared_ && file.state.compare_exchange_strong(none, owner_))
      file_ = &file;
  }
  file_->descriptor = descriptor;
  file_->identity = identity_of(descriptor);
  file_->free_bytes.store(max_bytes);
  file_->has_overflowed.store(false);
  file_->state.store(owner_ | is_open | 1);
}

void keep_spill_files() { has_job.store(true); }

void close_spill_files() {
  if (!has_job.exchange(false)) return;
  for (auto& files : spill_files) {
    for (SpillFile& file : files) {
      const uint64_t state = file.state.load();
      // A parent's entries are left alone, since after a vfork it still uses them.
      if ((state & (is_open | user_mask)) == is_open &&
          state >> pid_shift == static_cast<uint64_t>(raw_system_call(SYS_getpid, 0)))
        close_file(file, state);
    }
  }
}

}  // namespace weft::runtime
