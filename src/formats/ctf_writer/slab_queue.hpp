#pragma once

#include <deque>
#include <memory>
#include <span>

namespace weft::ctf_writer {

/// Bytes that stay where they are for as long as a copy of this lives.
struct KeptBytes {
  std::span<const std::byte> view;
  std::shared_ptr<void> owner;

  /// A copy in memory of its own.
  static KeptBytes alone(std::span<const std::byte> bytes);
};

/// Room for bytes that are given up in about the order in which they came. It comes in huge pages, which are
/// used over again: a page fault for every 4 KiB costs more than writing them to a file does.
class SlabQueue {
 public:
  static constexpr size_t slab_bytes = size_t{2} << 20;

  KeptBytes keep(std::span<const std::byte> bytes);

 private:
  void begin_slab();

  std::deque<std::shared_ptr<void>> slabs_;
  std::span<std::byte> room_;
};

}  // namespace weft::ctf_writer
