#pragma once

#include <sys/uio.h>

#include <algorithm>
#include <cstdint>
#include <vector>

namespace weft::capture {

/// What a process or thread has at an address now, up to the first page that cannot be read. Empty if it has
/// gone, or we may not read it.
inline std::vector<std::byte> read_live_memory(uint32_t id, uint64_t address, size_t size) {
  std::vector<std::byte> bytes(size);
  const iovec into = {bytes.data(), size}, from = {reinterpret_cast<void*>(address), size};
  bytes.resize(std::max<ssize_t>(::process_vm_readv(static_cast<pid_t>(id), &into, 1, &from, 1, 0), 0));
  return bytes;
}

}  // namespace weft::capture
