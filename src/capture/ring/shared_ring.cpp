#include "capture/ring/shared_ring.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "wire/definitions.hpp"

namespace weft::capture {

SharedRing::SharedRing(Descriptor file, const wire::Geometry& geometry, bool has_definitions)
    : view_{nullptr, geometry}, has_definitions_(has_definitions) {
  const uint64_t size = wire::ring_file_bytes(geometry, has_definitions);
  struct stat status{};
  const int seals = ::fcntl(file.get(), F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || ::fstat(file.get(), &status) != 0 ||
      geometry.slot_count == 0 || geometry.slot_count > wire::max_slots ||
      geometry.chunk_count > wire::max_chunks || geometry.description_bytes > wire::max_description_bytes ||
      static_cast<uint64_t>(status.st_size) != size) {
    throw Error(EPROTO, "its ring is not what it claims to be");
  }
  // An flock belongs to the open file description, which the program's mappings keep alive. The recorder
  // opens the ring again for its own use, so the lock on the original lasts exactly as long as those
  // mappings.
  own_file_.reset(::open(fmt::format("/proc/self/fd/{}", file.get()).c_str(), O_RDWR | O_CLOEXEC));
  can_detect_unmapping_ = own_file_ && ::flock(file.get(), LOCK_SH | LOCK_NB) == 0;
  if (!own_file_) own_file_ = std::move(file);

  void* const address = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, own_file_.get(), 0);
  if (address == MAP_FAILED) throw errno_error(errno, "its ring cannot be mapped", "give a smaller --buffer");
  view_.header = static_cast<wire::RingHeader*>(address);
}

SharedRing::~SharedRing() {
  header().is_closed.store(1, std::memory_order_relaxed);
  const wire::Geometry& geometry = view_.geometry;
  if (!is_unmapped_by_program()) {
    ::fallocate(own_file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                static_cast<off_t>(geometry.chunks_offset()),
                static_cast<off_t>(geometry.total_bytes() - geometry.chunks_offset()));
  }
  ::munmap(view_.header, wire::ring_file_bytes(geometry, has_definitions_));
}

std::string SharedRing::copy_descriptions() const {
  return {view_.at<const char>(view_.geometry.descriptions_offset()), view_.geometry.description_bytes};
}

std::optional<std::string> SharedRing::copy_definitions(size_t offset) const {
  if (!has_definitions_) return "";
  const uint32_t end = header().definition_bytes.load(std::memory_order_acquire);
  if (end < offset || end > wire::definitions_capacity) return std::nullopt;
  return std::string(view_.at<const char>(wire::definitions_offset(view_.geometry) + offset), end - offset);
}

bool SharedRing::is_unmapped_by_program() const {
  return can_detect_unmapping_ && ::flock(own_file_.get(), LOCK_EX | LOCK_NB) == 0;
}

}  // namespace weft::capture
