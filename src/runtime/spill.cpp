#include "runtime/spill.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include <algorithm>

#include "runtime/address_space.hpp"
#include "runtime/module.hpp"
#include "runtime/records.hpp"
#include "runtime/ring_file.hpp"
#include "runtime/seccomp.hpp"
#include "runtime/slots.hpp"
#include "runtime/spill_files.hpp"
#include "wire/spill.hpp"

namespace weft::runtime {
namespace {

/// Gathers an entry for one writev. Numbers are copied, since they come from temporaries.
class Entry {
 public:
  void add(const void* data, size_t count) {
    const auto* const bytes = static_cast<const char*>(data);
    if (count > wire::record_header_bytes) return refer_to(bytes, count);
    copy_bytes(next_copy_, bytes, count);
    if (!ends_with_copy_) parts_[part_count_++] = {next_copy_, 0};
    ends_with_copy_ = true;
    parts_[part_count_ - 1].iov_len += count;
    next_copy_ += count;
    size_ += count;
  }

  uint32_t size() const { return static_cast<uint32_t>(size_); }
  bool write_to(int file) const {
    return ::syscall(SYS_writev, file, parts_, part_count_) == static_cast<long>(size_);
  }

 private:
  /// The fields, a stack, a description and the headers.
  static constexpr size_t max_items = wire::max_fields + 4;

  void refer_to(const char* bytes, size_t count) {
    // Each page is touched here, since a fault inside the kernel would need mmap_lock.
    for (size_t offset = 0; offset < count; offset += this_module.page_bytes) read_once(bytes[offset]);
    read_once(bytes[count - 1]);
    parts_[part_count_++] = {const_cast<char*>(bytes), count};
    ends_with_copy_ = false;
    size_ += count;
  }

  iovec parts_[2 * max_items];
  /// At most, an item is a value, a size, and as many bytes as are still copied.
  char copies_[max_items * (sizeof(uint64_t) + sizeof(uint32_t) + wire::record_header_bytes)];
  char* next_copy_ = copies_;
  size_t part_count_ = 0;
  size_t size_ = 0;
  bool ends_with_copy_ = false;
};

bool open_file(SpillFileUse& use, unsigned recorder) {
  // A write beyond the limit would raise SIGXFSZ.
  const uint64_t max_bytes = std::min<uint64_t>(wire::max_spill_bytes, limit_of(RLIMIT_FSIZE));
  if (max_bytes < sizeof(wire::SpillHeader)) return false;
  Descriptor file(::syscall(SYS_memfd_create, "weft-spill", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || ::syscall(SYS_fcntl, file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) != 0 ||
      ::syscall(SYS_fcntl, file.get(), F_SETFL, O_APPEND) != 0) {
    return false;
  }
  wire::Hello hello = make_hello(wire::spill_version, recorder);
  if (connect_to_recorder(recorder_slot(recorder).config, &hello, file.get()) != SendResult::done)
    return false;
  use.share(file.release(), static_cast<uint32_t>(max_bytes - sizeof(wire::SpillHeader)));
  return true;
}

bool append(SpillFile& file, const Entry& entry) {
  uint32_t free_bytes = file.free_bytes.load();
  do {
    if (free_bytes >= entry.size()) continue;
    if (const wire::SpillHeader empty{}; !file.has_overflowed.exchange(true))
      ::syscall(SYS_write, file.descriptor, &empty, sizeof empty);
    return false;
  } while (!file.free_bytes.compare_exchange_weak(free_bytes, free_bytes - entry.size()));
  if (entry.write_to(file.descriptor)) return true;
  // Nothing could be read after part of an entry.
  file.free_bytes.store(0);
  return false;
}

}  // namespace

bool spill_event(unsigned recorder, const Payload& payload, Extent stack) {
  if (has_unknown_filter()) return false;
  const BlockSignals signals;
  const uint32_t generation = generation_of(recorder);
  if (generation % 2 == 0) return false;
  const uint64_t time = read_time_for(recorder);
  const wire::Site& site = payload.site();
  const RecordParts record(record_tag_for(site, 0), payload, stack);
  wire::SpillHeader header = {.description_bytes = static_cast<uint32_t>(description_size(site)),
                              .record_bytes = static_cast<uint32_t>(record.size()),
                              .pid = own_pid(),
                              .tid = own_tid()};
  read_thread_name(header.name);

  Entry entry;
  entry.add(&header, sizeof header);
  entry.add(description_of(site), header.description_bytes);
  record.write(entry, cpu_from_library(), time);
  SpillFileUse use(recorder, generation, header.pid);
  return (use.file() != nullptr || open_file(use, recorder)) && append(*use.file(), entry);
}

}  // namespace weft::runtime
