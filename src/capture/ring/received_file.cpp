#include "capture/ring/received_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include "base/error.hpp"

namespace weft::capture {

ReceivedFile::ReceivedFile(Descriptor file) {
  const int seals = ::fcntl(file.get(), F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0) throw Error(EPROTO, "its ring is not what it claims to be");
  // An flock belongs to the open file description, which the program's descriptors and mappings keep alive.
  // The recorder opens the file again for its own use, so the lock on the original lasts exactly as long as
  // those.
  file_.reset(::open(fmt::format("/proc/self/fd/{}", file.get()).c_str(), O_RDWR | O_CLOEXEC));
  can_detect_release_ = file_ && ::flock(file.get(), LOCK_SH | LOCK_NB) == 0;
  if (!file_) file_ = std::move(file);
}

bool ReceivedFile::is_released() const {
  return can_detect_release_ && ::flock(file_.get(), LOCK_EX | LOCK_NB) == 0;
}

}  // namespace weft::capture
