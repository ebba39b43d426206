#include "formats/ctf_writer/slab_queue.hpp"

#include <cstring>
#include <vector>

#include "base/huge_pages.hpp"

namespace weft::ctf_writer {

SharedBytes SharedBytes::copy_of(std::span<const std::byte> bytes) {
  const auto copy = std::make_shared<std::vector<std::byte>>(bytes.begin(), bytes.end());
  return {*copy, copy};
}

SharedBytes SlabQueue::keep(std::span<const std::byte> bytes) {
  // A large piece gets its own allocation, since it could leave much of a slab's end unused.
  if (bytes.empty() || bytes.size() > slab_bytes / 32) return SharedBytes::copy_of(bytes);
  if (bytes.size() > room_.size()) begin_slab();
  const std::span<std::byte> copy = room_.first(bytes.size());
  room_ = room_.subspan(bytes.size());
  std::memcpy(copy.data(), bytes.data(), bytes.size());
  return {copy, slabs_.back()};
}

void SlabQueue::begin_slab() {
  std::shared_ptr<void> slab;
  for (; !slabs_.empty() && slabs_.front().use_count() == 1; slabs_.pop_front()) slab = slabs_.front();
  if (!slab) slab = allocate_in_huge_pages(slab_bytes);
  if (!slab) throw std::bad_alloc();
  room_ = {static_cast<std::byte*>(slab.get()), slab_bytes};
  slabs_.push_back(std::move(slab));
}

}  // namespace weft::ctf_writer
