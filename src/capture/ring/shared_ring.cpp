#include "capture/ring/shared_ring.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "wire/definitions.hpp"

namespace weft::capture {

SharedRing::SharedRing(Descriptor file, const wire::Geometry& geometry, bool has_definitions)
    : view_{nullptr, geometry}, has_definitions_(has_definitions), file_(std::move(file)) {
  struct stat status{};
  if (::fstat(file_.descriptor(), &status) != 0 || geometry.slot_count == 0 ||
      geometry.slot_count > wire::max_slots || geometry.chunk_count > wire::max_chunks ||
      geometry.description_bytes > wire::max_description_bytes ||
      static_cast<uint64_t>(status.st_size) != wire::ring_file_bytes(geometry, has_definitions)) {
    throw Error(EPROTO, "its ring is not what it claims to be");
  }
  map(MAP_SHARED);
}

SharedRing::SharedRing(const wire::Geometry& geometry) : view_{nullptr, geometry}, has_definitions_(true) {
  map(MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
}

void SharedRing::map(int flags) {
  void* const address = ::mmap(nullptr, wire::ring_file_bytes(view_.geometry, has_definitions_),
                               PROT_READ | PROT_WRITE, flags, file_.descriptor(), 0);
  if (address == MAP_FAILED) throw errno_error(errno, "its ring cannot be mapped", "give a smaller --buffer");
  view_.header = static_cast<wire::RingHeader*>(address);
}

SharedRing::~SharedRing() {
  header().is_closed.store(1, std::memory_order_relaxed);
  const wire::Geometry& geometry = view_.geometry;
  if (file_.descriptor() >= 0 && !is_unmapped_by_program()) {
    ::fallocate(file_.descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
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

}  // namespace weft::capture
