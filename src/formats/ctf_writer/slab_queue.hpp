#pragma once

#include <deque>
#include <memory>
#include <span>

namespace weft::ctf_writer {

/// A view of bytes that shares the ownership of their memory.
struct SharedBytes {
  std::span<const std::byte> view;
  std::shared_ptr<void> owner;

  /// Copies bytes into an allocation of their own.
  static SharedBytes copy_of(std::span<const std::byte> bytes);
};

/// An allocator for bytes that are freed in about the order of their allocation. It reuses slabs of huge
/// pages, since a page fault for every 4 KiB costs more than writing those bytes to a file.
class SlabQueue {
 public:
  static constexpr size_t slab_bytes = size_t{2} << 20;

  SharedBytes keep(std::span<const std::byte> bytes);

 private:
  void begin_slab();

  std::deque<std::shared_ptr<void>> slabs_;
  std::span<std::byte> room_;
};

}  // namespace weft::ctf_writer
