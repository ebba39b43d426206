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
/// A stream gathers up to about this much before it writes.
constexpr uint64_t unwritten_bytes = mebibyte / 4;
constexpr uint64_t most_bytes_between_looks = 16 * mebibyte;

uint64_t least_reserve(uint64_t total_bytes) { return std::min(8 * mebibyte, total_bytes / 4); }

uint64_t usual_reserve(uint64_t total_bytes) {
  return std::clamp(total_bytes / 10, least_reserve(total_bytes), 1024 * mebibyte);
}

}  // namespace

DiskGuard::DiskGuard(const Descriptor& folder, Rules rules) : folder_(folder), rules_(rules) { reset(); }

std::optional<DiskGuard::Space> DiskGuard::measure() const {
  struct statvfs status{};
  // Some file systems, such as ramfs, have no size.
  if (::fstatvfs(folder_.get(), &status) != 0 || status.f_blocks == 0) return std::nullopt;
  // What is kept for root is not ours to take even as root.
  return Space{uint64_t{status.f_blocks} * status.f_frsize, uint64_t{status.f_bavail} * status.f_frsize};
}

void DiskGuard::reset() {
  const Space space = measure().value_or(Space{});
  reserve_bytes_ = rules_.reserve_bytes.value_or(
      std::clamp(space.free_bytes / 2, least_reserve(space.total_bytes), usual_reserve(space.total_bytes)));
  is_low_ = is_exhausted_ = false;
  look();
}

uint64_t DiskGuard::room_above(uint64_t kept_bytes, const Space& space) const {
  const uint64_t taken_bytes = kept_bytes + trace_bytes_ * rules_.later_copies + unwritten_bytes;
  return (space.free_bytes - std::min(space.free_bytes, taken_bytes)) / (1 + rules_.later_copies);
}

uint64_t DiskGuard::room_above(uint64_t kept_bytes) const {
  const std::optional<Space> space = measure();
  return space ? room_above(kept_bytes, *space) : UINT64_MAX;
}

void DiskGuard::look() {
  bytes_until_look_ = most_bytes_between_looks;
  const std::optional<Space> space = measure();
  if (!space) return;
  is_low_ = is_low_ || room_above(reserve_bytes_, *space) == 0;
  const uint64_t room = room_above(is_low_ ? reserve_bytes_ / 2 : reserve_bytes_, *space);
  is_exhausted_ = is_exhausted_ || room == 0;
  bytes_until_look_ = std::min(bytes_until_look_, room / 8);
}

void DiskGuard::count_write(uint64_t written_bytes, uint64_t trace_bytes) {
  trace_bytes_ = trace_bytes;
  bytes_until_look_ -= std::min(bytes_until_look_, written_bytes);
  if (bytes_until_look_ == 0 && !is_exhausted_) look();
}

bool DiskGuard::is_tight() const {
  const std::optional<Space> space = measure();
  return space && space->free_bytes / 2 < std::max(reserve_bytes_, usual_reserve(space->total_bytes));
}

void DiskGuard::claim_spare() {
  const std::optional<Space> space = measure();
  rlimit file_limit{};
  if (!space || ::getrlimit(RLIMIT_FSIZE, &file_limit) != 0) return;
  // Enough for what two streams on each CPU have gathered, and for the side files.
  const uint64_t wanted_bytes = 2 * unwritten_bytes * ::sysconf(_SC_NPROCESSORS_ONLN) + 4 * mebibyte;
  const uint64_t size = std::min({wanted_bytes, space->free_bytes / 8, uint64_t{file_limit.rlim_cur}});
  spare_.reset(::openat(folder_.get(), ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (spare_ && ::fallocate(spare_.get(), 0, 0, static_cast<off_t>(size)) == 0) spare_bytes_ = size;
  if (spare_bytes_ == 0) spare_.reset();
}

bool DiskGuard::release(uint64_t wanted_bytes) {
  is_low_ = is_exhausted_ = true;
  if (spare_bytes_ == 0) return false;
  // A little at a time, since the other program may still be writing.
  constexpr uint64_t least_bytes = uint64_t{16} * 1024;
  spare_bytes_ -= std::min(spare_bytes_, wanted_bytes + least_bytes);
  return ::ftruncate(spare_.get(), static_cast<off_t>(spare_bytes_)) == 0;
}

void DiskGuard::release_all() {
  // Closing is not enough, as a process that weft has forked may hold the file too.
  if (spare_) std::ignore = ::ftruncate(spare_.get(), 0);
  spare_.reset();
  spare_bytes_ = 0;
}

bool DiskGuard::is_on_disk_of(const Descriptor& folder) const {
  struct stat own{}, other{};
  return ::fstat(folder_.get(), &own) == 0 && ::fstat(folder.get(), &other) == 0 &&
         own.st_dev == other.st_dev;
}

}  // namespace weft::ctf_writer
