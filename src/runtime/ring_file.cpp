#include "runtime/ring_file.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>

#include "runtime/module.hpp"
#include "runtime/system.hpp"
#include "wire/clock.hpp"

namespace weft::runtime {
namespace {

/// Lets one event of the greatest size through a buffer that is smaller, when waiting is allowed.
constexpr uint32_t overdraft_chunks = wire::max_payload_bytes / wire::chunk_bytes + 2;

const char* description_of(const wire::Site& site) {
  return reinterpret_cast<const char*>(&site) + wire::description_offset;
}

size_t description_size(const wire::Site& site) {
  const char* end = after_name(site.name());
  for (unsigned field = 0; field < site.field_count; ++field) end = after_name(end);
  return end - description_of(site);
}

/// Numbers the sites, and returns the size of their descriptions.
uint32_t tag_sites() {
  uint32_t number = 0;
  size_t total = 0;
  for_each_site([&](wire::Site& site) {
    const bool is_sized = site.kind == wire::SiteKind::mark ||
                          std::any_of(site.types(), site.types() + site.field_count,
                                      [](wire::FieldType type) { return !type.is_scalar(); });
    const uint32_t tag = number++ << wire::tag_site_shift | (is_sized ? wire::tag_sized : 0);
    // A forked child would otherwise copy every page of sites.
    if (site.record_tag != tag) site.record_tag = tag;
    total += description_size(site);
  });
  return static_cast<uint32_t>(total);
}

uint64_t limit_of(int resource) {
  rlimit64 limit{};
  return ::syscall(SYS_prlimit64, 0, resource, nullptr, &limit) == 0 ? limit.rlim_cur : RLIM64_INFINITY;
}

/// Shrinks the ring to a small share of a limited address space, and to the file size limit, past which
/// ftruncate would raise SIGXFSZ. False if even the smallest ring is too large.
bool choose_geometry(Link& link, uint64_t buffer_bytes) {
  const uint64_t address_space = std::min<uint64_t>(limit_of(RLIMIT_AS), SIZE_MAX);
  const uint64_t allowed_bytes = std::min(address_space / 32, limit_of(RLIMIT_FSIZE));
  wire::Geometry& geometry = link.ring.geometry;
  geometry = {.slot_count = wire::max_slots, .description_bytes = tag_sites()};
  link.buffer_chunks =
      static_cast<uint32_t>(std::min(buffer_bytes, wire::max_buffer_bytes) / wire::chunk_bytes) + 1;
  for (uint32_t overdraft = overdraft_chunks;;) {
    geometry.chunk_count = link.buffer_chunks + geometry.slot_count + overdraft;
    if (geometry.total_bytes() <= allowed_bytes) return true;
    if (link.buffer_chunks == 1 && geometry.slot_count == 2 && overdraft == 0) return false;
    if (link.buffer_chunks == 1 && geometry.slot_count == 2) overdraft = 0;
    link.buffer_chunks = std::max(link.buffer_chunks / 2, 1U);
    geometry.slot_count = std::max(geometry.slot_count / 2, 2U);
  }
}

size_t chunks_size(const wire::Geometry& geometry) {
  return size_t{geometry.chunk_count} * wire::chunk_bytes;
}

bool map_ring(Link& link, int file) {
  const wire::Geometry& geometry = link.ring.geometry;
  const auto head_size = static_cast<size_t>(geometry.chunks_offset());
  if (::ftruncate64(file, static_cast<off64_t>(geometry.total_bytes())) != 0 ||
      ::syscall(SYS_fcntl, file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return false;
  }
  link.ring.header =
      static_cast<wire::RingHeader*>(map_memory(head_size, PROT_READ | PROT_WRITE, MAP_SHARED, file));
  // Chunks are made accessible as they are needed, or mlockall would fault them all in.
  link.chunks = static_cast<char*>(map_memory(chunks_size(geometry), PROT_NONE, MAP_SHARED, file, head_size));
  if (link.ring.header == nullptr || link.chunks == nullptr) return false;
  advise(link.chunks, chunks_size(geometry), MADV_DONTFORK);
  advise(link.chunks, chunks_size(geometry), MADV_DONTDUMP);
  return true;
}

int64_t monotonic_offset_ns() {
  char text[128] = {};
  const Descriptor file(::syscall(SYS_openat, AT_FDCWD, wire::time_namespace_file, O_RDONLY | O_CLOEXEC));
  if (!file || ::syscall(SYS_read, file.get(), text, sizeof text - 1) <= 0) return 0;
  return wire::parse_monotonic_offset_ns(text);
}

}  // namespace

Delivery create_ring(Link& link, const wire::Invitation& invitation) {
  if (!choose_geometry(link, invitation.buffer_bytes)) {
    errno = EFBIG;
    return Delivery::try_later;
  }
  const Descriptor file(::syscall(SYS_memfd_create, "weft-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  Delivery outcome = Delivery::try_later;
  if (file && map_ring(link, file.get())) {
    char* description = link.ring.at<char>(link.ring.geometry.descriptions_offset());
    for_each_site([&](const wire::Site& site) {
      const size_t size = description_size(site);
      copy_bytes(description, description_of(site), size);
      description += size;
    });
    link.slots_used.store(wire::shared_slot + 1, std::memory_order_relaxed);
    link.ring.header->slots_used.store(wire::shared_slot + 1, std::memory_order_relaxed);
    link.ring.header->heartbeat_ms.store(static_cast<uint32_t>(monotonic_ns() / 1'000'000),
                                         std::memory_order_relaxed);

    wire::Hello hello = {.version = wire::layout_version,
                         .pid = own_pid(),
                         .geometry = link.ring.geometry,
                         .uses_counter = link.uses_counter ? 1U : 0U,
                         .clock_offset_ns = link.uses_counter ? 0 : monotonic_offset_ns()};
    std::memcpy(hello.token, invitation.token, sizeof hello.token);
    outcome = call_recorder(invitation, &hello, file.get());
    link.awaits_recognition = hello.is_in_other_pid_namespace != 0;
  }
  const KeepErrno keep;
  if (outcome != Delivery::done) unmap_ring(link);
  return outcome;
}

void unmap_ring(Link& link) {
  unmap_memory(link.chunks, chunks_size(link.ring.geometry));
  unmap_memory(link.ring.header, static_cast<size_t>(link.ring.geometry.chunks_offset()));
  link.chunks = nullptr;
  link.ring.header = nullptr;
}

}  // namespace weft::runtime
