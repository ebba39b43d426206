#include "itrace/x86/arena.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/error.hpp"
#include "base/proc.hpp"
#include "itrace/x86/remote_calls.hpp"

namespace weft::itrace::x86 {
namespace {

/// Arenas lie between the heap and the libraries, outside the sanitizers' ranges, so that the program's own
/// mappings get their usual addresses.
constexpr uint64_t first_address = 0x6a00'0000'0000;
constexpr uint64_t spacing_bytes = uint64_t{1} << 28;

uint64_t choose_address(const AddressSpace& space) {
  uint64_t address = first_address;
  for (const Mapping& mapping : space.mappings()) {
    if (mapping.range.overlaps({address, address + spacing_bytes}))
      address = (mapping.range.end / spacing_bytes + 1) * spacing_bytes;
  }
  return address;
}

/// memfd_create needs a name in the program's memory. Using an existing NUL byte avoids writing there.
uint64_t find_empty_string(const AddressSpace& space, uint64_t from) {
  while (space.read_word(from, 1) != 0) ++from;
  return from;
}

uint64_t checked(int64_t result, const char* action) {
  if (result < 0) throw errno_error(static_cast<int>(-result), fmt::format("the program cannot {}", action));
  return result;
}

}  // namespace

void Arena::Unmapper::operator()(uint8_t* data) const { ::munmap(data, size_bytes); }

Arena::Arena(Thread& thread, AddressSpace& space) {
  const uint64_t name = find_empty_string(space, thread.registers().sp());
  RemoteCalls remote(thread, space);
  const uint64_t number =
      checked(remote.system_call(SYS_memfd_create, {name, MFD_CLOEXEC}), "create shared memory");
  try {
    const Descriptor file(
        ::open(fmt::format("{}/fd/{}", proc_folder_of(thread.tid()), number).c_str(), O_RDWR | O_CLOEXEC));
    void* const data = file && ::ftruncate(file.get(), size_bytes) == 0
                           ? ::mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0)
                           : MAP_FAILED;
    if (data == MAP_FAILED) throw errno_error(errno, "cannot share memory with the program");
    data_.reset(static_cast<uint8_t*>(data));

    address_ = checked(remote.system_call(SYS_mmap, {choose_address(space), size_bytes, PROT_READ | PROT_EXEC,
                                                     MAP_SHARED, number, 0}),
                       "map translated code");
    // The guard page after each log stays read-only, so a write past the log's end faults.
    checked(remote.system_call(SYS_mprotect, {address_, log_end(0), PROT_READ | PROT_WRITE}), "map the log");
    checked(remote.system_call(SYS_mprotect, {address(log_offset(1)), log_bytes, PROT_READ | PROT_WRITE}),
            "map the log");
    remote.system_call(SYS_madvise, {address_, size_bytes, MADV_DONTFORK});
  } catch (const Error&) {
    if (address_ != 0) remote.system_call(SYS_munmap, {address_, size_bytes});
    remote.system_call(SYS_close, {number});
    throw;
  }
  remote.system_call(SYS_close, {number});
  space.refresh();
  if (const Mapping* const mapping = space.mapping_at(address_)) inode_ = mapping->inode;
}

void Arena::unmap(Thread& thread, AddressSpace& space) const {
  RemoteCalls(thread, space).system_call(SYS_munmap, {address_, size_bytes});
}

}  // namespace weft::itrace::x86
