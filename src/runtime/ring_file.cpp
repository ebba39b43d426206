#include "runtime/ring_file.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>

#include "runtime/address_space.hpp"
#include "runtime/definitions.hpp"
#include "runtime/module.hpp"
#include "runtime/system.hpp"
#include "wire/clock.hpp"

namespace weft::runtime {
namespace {

/// Extra chunks with which, under --blocking, an event of the largest size fits even in a smaller buffer.
constexpr uint32_t reserve_chunks = wire::max_payload_bytes / wire::chunk_bytes + 2;

/// Numbers the sites, and returns the size of their descriptions.
uint32_t tag_sites() {
  uint32_t number = 0;
  size_t total = 0;
  for_each_site([&](wire::Site& site) {
    const uint32_t tag = record_tag_for(site, number++);
    // A forked child would otherwise copy every page of sites.
    if (site.record_tag != tag) site.record_tag = tag;
    total += description_size(site);
  });
  return static_cast<uint32_t>(total);
}

/// Shrinks the ring to the file size limit, past which ftruncate would raise SIGXFSZ. False if even the
/// smallest ring is too large.
bool choose_geometry(MappedRing& ring, uint64_t buffer_bytes) {
  const uint64_t allowed_bytes = limit_of(RLIMIT_FSIZE);
  wire::Geometry& geometry = ring.geometry;
  geometry = {.slot_count = wire::max_slots, .description_bytes = tag_sites()};
  ring.buffer_chunks =
      static_cast<uint32_t>(std::min(buffer_bytes, wire::max_buffer_bytes) / wire::chunk_bytes) + 1;
  for (uint32_t reserve = reserve_chunks;;) {
    geometry.chunk_count = ring.buffer_chunks + geometry.slot_count + reserve;
    if (wire::ring_file_bytes(geometry, has_definitions()) <= allowed_bytes) return true;
    if (ring.buffer_chunks == 1 && geometry.slot_count == 2 && reserve == 0) return false;
    if (ring.buffer_chunks == 1 && geometry.slot_count == 2) reserve = 0;
    ring.buffer_chunks = std::max(ring.buffer_chunks / 2, 1U);
    geometry.slot_count = std::max(geometry.slot_count / 2, 2U);
  }
}

/// A 32-bit system takes the offset as two words. It always fits in the first.
bool write_at(int file, const void* data, size_t size, uint64_t offset) {
  errno = ENOSPC;
  return ::syscall(SYS_pwrite64, file, data, size, static_cast<long>(offset), 0L) == static_cast<long>(size);
}

bool write_descriptions(int file, uint64_t offset) {
  char batch[1024];
  size_t batch_size = 0;
  bool is_written = true;
  const auto flush = [&] {
    is_written = is_written && write_at(file, batch, batch_size, offset);
    offset += std::exchange(batch_size, 0);
  };
  for_each_site([&](const wire::Site& site) {
    const char* const end = description_of(site) + description_size(site);
    for (const char* from = description_of(site); from != end;) {
      const size_t part = std::min<size_t>(end - from, sizeof batch - batch_size);
      copy_bytes(batch + batch_size, from, part);
      from += part;
      batch_size += part;
      if (batch_size == sizeof batch) flush();
    }
  });
  flush();
  return is_written;
}

/// This uses pwrite, because mapping the file could block.
bool fill_ring(int file, const wire::Geometry& geometry) {
  wire::RingHeader header{};
  header.is_unmapped.store(1, std::memory_order_relaxed);
  header.slots_used.store(wire::shared_slot + 1, std::memory_order_relaxed);
  header.heartbeat_ms.store(static_cast<uint32_t>(monotonic_ns() / 1'000'000), std::memory_order_relaxed);
  return ::ftruncate64(file, static_cast<off64_t>(wire::ring_file_bytes(geometry, has_definitions()))) == 0 &&
         ::syscall(SYS_fcntl, file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0 &&
         write_at(file, &header, sizeof header, 0) &&
         write_descriptions(file, geometry.descriptions_offset());
}

int64_t monotonic_offset_ns() {
  char text[128] = {};
  const Descriptor file(::syscall(SYS_openat, AT_FDCWD, wire::time_namespace_file, O_RDONLY | O_CLOEXEC));
  if (!file || ::syscall(SYS_read, file.get(), text, sizeof text - 1) <= 0) return 0;
  return wire::parse_monotonic_offset_ns(text);
}

}  // namespace

wire::Hello make_hello(uint32_t version, unsigned recorder) {
  wire::Hello hello = {.version = version,
                       .pid = own_pid(),
                       .uses_counter = uses_counter(recorder) ? 1U : 0U,
                       .clock_offset_ns = uses_counter(recorder) ? 0 : monotonic_offset_ns()};
  std::memcpy(hello.token, recorder_slot(recorder).config.token, sizeof hello.token);
  return hello;
}

SendResult send_new_ring(MappedRing& ring, const wire::RecorderConfig& config, int& file) {
  if (!choose_geometry(ring, config.buffer_bytes)) {
    errno = EFBIG;
    return SendResult::try_later;
  }
  Descriptor memfd(::syscall(SYS_memfd_create, "weft-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!memfd || !fill_ring(memfd.get(), ring.geometry)) return SendResult::try_later;
  ring.slots_used.store(wire::shared_slot + 1, std::memory_order_relaxed);

  wire::Hello hello = make_hello(
      has_definitions() ? wire::layout_version_with_definitions : wire::layout_version, ring.recorder);
  hello.geometry = ring.geometry;
  const SendResult outcome = connect_to_recorder(config, &hello, memfd.get());
  ring.is_in_inner_pid_namespace = hello.is_in_other_pid_namespace != 0;
  if (outcome == SendResult::done) file = memfd.release();
  return outcome;
}

}  // namespace weft::runtime
