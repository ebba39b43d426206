#pragma once

// One CPU's pages, in blocks that are read or decompressed at one go.

#include <atomic>
#include <memory>

#include "formats/tracedat/contents.hpp"

namespace weft::tracedat {

struct Page {
  Bytes bytes;      ///< Shorter than a page only where the file is cut.
  uint64_t offset;  ///< Of the page in the file, or of its compressed chunk.
};

/// A piece of the file that holds whole pages.
struct Chunk {
  uint64_t offset;
  uint32_t stored_bytes;
  uint32_t page_bytes;  ///< Once it is decompressed; 0 for bytes that had to be skipped.
};

/// What all blocks of one file share.
struct Storage {
  explicit Storage(std::string path) : file(std::move(path)) {}

  File file;
  std::atomic<uint64_t> buffered_bytes = 0;
};

struct Block {
  // What to load.
  std::vector<Chunk> chunks;
  Compression compression = Compression::none;
  uint32_t page_bytes = 0;

  // The result of loading. Pages in a hole of a sparse file are left out.
  std::vector<Page> pages;
  std::vector<Damage> damage;

  /// Any thread may call.
  void load(Storage& storage);

 private:
  bool reserve(Storage& storage, size_t size);

  std::unique_ptr<std::byte[]> bytes_;
  size_t capacity_ = 0;
};

/// Divides a CPU's data into blocks. Compressed data has no index, so one is built as far as it is needed,
/// from the chunks' headers alone.
class BlockIndex {
 public:
  BlockIndex(const File& file, const Contents& contents, Extent extent, uint32_t page_bytes,
             size_t block_bytes);

  bool has(size_t number);
  size_t count();
  /// The first block from `number` on that is not wholly in a hole of a sparse file, as far as is known.
  size_t skip_hole(size_t number) const;
  /// Says in `block` what to load: all of block `number`, which must exist, or only its first pages.
  void describe(size_t number, bool only_start, Block& block);
  bool is_compressed() const { return compression_ != Compression::none; }

 private:
  bool add_chunk();
  std::optional<Chunk> chunk_at(uint64_t offset) const;
  uint64_t find_chunk(uint64_t offset) const;

  const File& file_;
  ftrace::Machine machine_;
  Compression compression_;
  uint32_t page_bytes_;
  size_t block_bytes_;
  uint64_t start_;
  uint64_t end_;  ///< Within the file.
  uint64_t next_chunk_;
  std::optional<Chunk> upcoming_;  ///< Read ahead, to check the size of the one before it.
  std::vector<Chunk> chunks_;
  std::vector<size_t> block_ends_;  ///< In chunks_.
};

}  // namespace weft::tracedat
