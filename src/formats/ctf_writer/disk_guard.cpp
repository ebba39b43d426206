#include "formats/ctf_writer/disk_guard.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <tuple>

namespace weft::ctf_writer {
namespace {

constexpr uint64_t mebibyte = uint64_t{1} << 20;
/// A stream buffers up to about this much before it writes.
constexpr uint64_t unwritten_bytes = mebibyte / 2;
constexpr uint64_t max_bytes_between_checks = 16 * mebibyte;

uint64_t min_reserve(uint64_t total_bytes) { return std::min(8 * mebibyte, total_bytes / 4); }

uint64_t normal_reserve(uint64_t total_bytes) {
  return std::clamp(total_bytes / 10, min_reserve(total_bytes), 1024 * mebibyte);
}

}  // namespace

DiskGuard::DiskGuard(const Descriptor& folder, Rules rules) : folder_(folder), rules_(rules) { reset(); }

std::optional<DiskGuard::Space> DiskGuard::measure() const {
  struct statvfs status{};
  // Some file systems, such as ramfs, have no size.
  if (::fstatvfs(folder_.get(), &status) != 0 || status.f_blocks == 0) return std::nullopt;
  // f_bavail leaves out the blocks that are reserved for root, which weft does not use even as root.
  return Space{uint64_t{status.f_blocks} * status.f_frsize, uint64_t{status.f_bavail} * status.f_frsize};
}

void DiskGuard::reset() {
  const Space space = measure().value_or(Space{});
  reserve_bytes_ = rules_.reserve_bytes.value_or(
      std::clamp(space.free_bytes / 2, min_reserve(space.total_bytes), normal_reserve(space.total_bytes)));
  is_low_ = is_exhausted_ = false;
  check();
}

uint64_t DiskGuard::room_above(uint64_t kept_bytes, const Space& space) const {
  const uint64_t taken_bytes = kept_bytes + trace_bytes_ * rules_.later_copies + unwritten_bytes;
  return (space.free_bytes - std::min(space.free_bytes, taken_bytes)) / (1 + rules_.later_copies);
}

uint64_t DiskGuard::room_above(uint64_t kept_bytes) const {
  const std::optional<Space> space = measure();
  return space ? room_above(kept_bytes, *space) : UINT64_MAX;
}

void DiskGuard::check() {
  bytes_until_check_ = max_bytes_between_checks;
  const std::optional<Space> space = measure();
  if (!space) return;
  is_low_ = is_low_ || room_above(reserve_bytes_, *space) == 0;
  const uint64_t room = room_above(is_low_ ? reserve_bytes_ / 2 : reserve_bytes_, *space);
  is_exhausted_ = is_exhausted_ || room == 0;
  bytes_until_check_ = std::min(bytes_until_check_, room / 8);
}

void DiskGuard::count_write(uint64_t written_bytes, uint64_t trace_bytes) {
  trace_bytes_ = trace_bytes;
  bytes_until_check_ -= std::min(bytes_until_check_, written_bytes);
  if (bytes_until_check_ == 0 && !is_exhausted_) check();
}

bool DiskGuard::is_tight() const {
  const std::optional<Space> space = measure();
  return space && space->free_bytes / 2 < std::max(reserve_bytes_, normal_reserve(space->total_bytes));
}

void DiskGuard::preallocate() {
  const std::optional<Space> space = measure();
  rlimit file_limit{};
  if (!space || ::getrlimit(RLIMIT_FSIZE, &file_limit) != 0) return;
  // Enough for the buffers of two streams per CPU, and for the side files.
  const uint64_t wanted_bytes = 2 * unwritten_bytes * ::sysconf(_SC_NPROCESSORS_ONLN) + 4 * mebibyte;
  const uint64_t size = std::min({wanted_bytes, space->free_bytes / 8, uint64_t{file_limit.rlim_cur}});
  preallocated_.reset(::openat(folder_.get(), ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (preallocated_ && ::fallocate(preallocated_.get(), 0, 0, static_cast<off_t>(size)) == 0)
    preallocated_bytes_ = size;
  if (preallocated_bytes_ == 0) preallocated_.reset();
}

bool DiskGuard::release(uint64_t wanted_bytes) {
  is_low_ = is_exhausted_ = true;
  if (preallocated_bytes_ == 0) return false;
  // Free only a little at a time, or the program that filled the disk may take that too.
  constexpr uint64_t min_bytes = uint64_t{16} * 1024;
  preallocated_bytes_ -= std::min(preallocated_bytes_, wanted_bytes + min_bytes);
  return ::ftruncate(preallocated_.get(), static_cast<off_t>(preallocated_bytes_)) == 0;
}

void DiskGuard::release_all() {
  // Closing is not enough, as a process that weft has forked may hold the file too.
  if (preallocated_) std::ignore = ::ftruncate(preallocated_.get(), 0);
  preallocated_.reset();
  preallocated_bytes_ = 0;
}

bool DiskGuard::is_on_disk_of(const Descriptor& folder) const {
  struct stat own{}, other{};
  return ::fstat(folder_.get(), &own) == 0 && ::fstat(folder.get(), &other) == 0 &&
         own.st_dev == other.st_dev;
}

}  // namespace weft::ctf_writer
