#include "formats/tracedat/block.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"
#include "formats/tracedat/limits.hpp"

namespace weft::tracedat {
namespace {

// Compressed data is a 32-bit count, then chunks of | stored size: 32 | size: 32 | stream |.
constexpr size_t chunk_header_bytes = 8;
constexpr size_t chunk_start_bytes = chunk_header_bytes + 4;

std::optional<Chunk> parse_chunk(const std::byte* start, uint64_t offset, ftrace::Machine machine,
                                 Compression compression) {
  if (!starts_stream(compression, start + chunk_header_bytes)) return std::nullopt;
  const Chunk chunk{offset, machine.load32(start), machine.load32(start + 4)};
  const auto is_plausible = [](uint32_t size) { return size != 0 && size <= max_part_bytes; };
  return is_plausible(chunk.stored_bytes) && is_plausible(chunk.page_bytes) ? std::optional(chunk)
                                                                            : std::nullopt;
}

}  // namespace

bool Block::reserve(Storage& storage, size_t size) {
  if (size <= capacity_) return true;
  if (storage.buffered_bytes.fetch_add(size - capacity_) + (size - capacity_) > max_buffered_bytes) {
    storage.buffered_bytes -= size - capacity_;
    return false;
  }
  bytes_ = std::make_unique_for_overwrite<std::byte[]>(size);
  capacity_ = size;
  return true;
}

void Block::load(Storage& storage) {
  pages.clear();
  damage.clear();
  const File& file = storage.file;
  const bool is_compressed = compression != Compression::none;
  size_t total = 0;
  size_t max_stored = 0;
  for (const Chunk& chunk : chunks) {
    total += chunk.page_bytes;
    if (is_compressed) max_stored = std::max<size_t>(max_stored, chunk.stored_bytes);
  }
  // With some to spare, as the stored sizes vary from block to block.
  if (total + max_stored > capacity_ && !reserve(storage, total + 2 * max_stored)) {
    damage.push_back(
        {chunks[0].offset, fmt::format("the pages here would take the reader past its limit of {}",
                                       format_size(max_buffered_bytes))});
    return;
  }
  std::byte* const stored = bytes_.get() + total;
  std::byte* next = bytes_.get();
  for (const Chunk& chunk : chunks) {
    size_t size = 0;
    if (chunk.page_bytes == 0) {
      damage.push_back(
          {chunk.offset,
           fmt::format("no compressed chunk of at most {} starts here; reading goes on at the next",
                       format_size(max_part_bytes))});
    } else if (is_compressed) {
      const size_t got = file.read(chunk.offset + chunk_header_bytes, stored, chunk.stored_bytes);
      size = decompress(compression, {stored, got}, {next, chunk.page_bytes});
      if (size != chunk.page_bytes && got == chunk.stored_bytes) {
        damage.push_back({chunk.offset, "a chunk cannot be decompressed, and is skipped"});
        size = 0;
      }
    } else {
      size = file.read(chunk.offset, next, chunk.stored_bytes);
      if (size != chunk.stored_bytes) damage.push_back({chunk.offset + size, "the file cannot be read here"});
    }
    for (size_t at = 0; at < size; at += page_bytes) {
      const Page page{{next + at, std::min<size_t>(page_bytes, size - at)},
                      chunk.offset + (is_compressed ? 0 : at)};
      const bool is_in_hole = !is_compressed && page.bytes.size() >= sizeof(uint64_t) &&
                              weft::load<uint64_t>(page.bytes.data()) == 0 &&
                              file.hole_end(page.offset) > page.offset;
      if (!is_in_hole) pages.push_back(page);
    }
    next += chunk.page_bytes;
  }
}

BlockIndex::BlockIndex(const File& file, const Contents& contents, Extent extent, uint32_t page_bytes,
                       size_t block_bytes)
    : file_(file),
      machine_(contents.page.machine),
      compression_(extent.is_compressed ? contents.compression : Compression::none),
      page_bytes_(page_bytes),
      block_bytes_(std::max<size_t>(block_bytes / page_bytes, 1) * page_bytes),
      start_(std::min(extent.offset, file.size())),
      end_(start_ + std::min(extent.size, file.size() - start_)),
      next_chunk_(start_ + sizeof(uint32_t)) {}

std::optional<Chunk> BlockIndex::chunk_at(uint64_t offset) const {
  std::byte start[chunk_start_bytes];
  if (file_.read(offset, start, sizeof start) != sizeof start) return std::nullopt;
  return parse_chunk(start, offset, machine_, compression_);
}

/// The first place from `offset` on that looks like a chunk, or the end.
uint64_t BlockIndex::find_chunk(uint64_t offset) const {
  std::vector<std::byte> window(16384);
  while (offset + chunk_start_bytes <= end_) {
    const size_t size = file_.read(offset, window.data(), std::min<uint64_t>(window.size(), end_ - offset));
    if (size < chunk_start_bytes) break;
    for (size_t at = 0; at + chunk_start_bytes <= size; ++at) {
      const auto chunk = parse_chunk(&window[at], offset + at, machine_, compression_);
      if (chunk && chunk->page_bytes % page_bytes_ == 0) return chunk->offset;
    }
    offset += size - chunk_start_bytes + 1;
    offset = std::max(offset, file_.hole_end(offset) - chunk_header_bytes);
  }
  return end_;
}

bool BlockIndex::add_chunk() {
  if (next_chunk_ + chunk_start_bytes > end_) return false;
  std::optional<Chunk> chunk =
      upcoming_ && upcoming_->offset == next_chunk_ ? upcoming_ : chunk_at(next_chunk_);
  if (!chunk) {
    chunks_.push_back({next_chunk_, 0, 0});
    next_chunk_ = find_chunk(next_chunk_ + 1);
    return true;
  }
  next_chunk_ += chunk_header_bytes + chunk->stored_bytes;
  // A damaged size would lead past valid chunks, or into the middle of one.
  const bool is_last = next_chunk_ <= end_ && next_chunk_ + chunk_start_bytes > end_;
  upcoming_ = is_last || next_chunk_ > end_ ? std::nullopt : chunk_at(next_chunk_);
  if (!is_last && !upcoming_) {
    const uint64_t found = find_chunk(chunk->offset + chunk_start_bytes);
    if (found < next_chunk_ && (found < end_ || end_ < file_.size())) {
      chunk->stored_bytes = static_cast<uint32_t>(found - chunk->offset - chunk_header_bytes);
      next_chunk_ = found;
    }
  }
  chunks_.push_back(*chunk);
  return true;
}

bool BlockIndex::has(size_t number) {
  if (!is_compressed()) return number < count();
  while (number >= block_ends_.size()) {
    const size_t first = chunks_.size();
    for (size_t size = 0; size < block_bytes_ && add_chunk();)
      size += std::max(chunks_.back().page_bytes, page_bytes_);
    if (chunks_.size() == first) return false;
    block_ends_.push_back(chunks_.size());
  }
  return true;
}

size_t BlockIndex::count() {
  if (!is_compressed()) return (end_ - start_ + block_bytes_ - 1) / block_bytes_;
  has(SIZE_MAX);
  return block_ends_.size();
}

size_t BlockIndex::skip_hole(size_t number) const {
  if (is_compressed()) return number;
  return std::max<size_t>(
      number, (std::min(file_.hole_end(start_ + number * block_bytes_), end_) - start_) / block_bytes_);
}

void BlockIndex::describe(size_t number, bool only_start, Block& block) {
  block.compression = compression_;
  block.page_bytes = page_bytes_;
  if (is_compressed()) {
    const size_t first = number == 0 ? 0 : block_ends_[number - 1];
    block.chunks.assign(chunks_.data() + first,
                        chunks_.data() + (only_start ? first + 1 : block_ends_[number]));
    return;
  }
  const uint64_t offset = start_ + number * block_bytes_;
  const auto size =
      static_cast<uint32_t>(std::min<uint64_t>(only_start ? page_bytes_ : block_bytes_, end_ - offset));
  block.chunks.assign(1, {offset, size, size});
}

}  // namespace weft::tracedat
