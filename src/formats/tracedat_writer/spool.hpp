#pragma once

#include <array>
#include <functional>
#include <vector>

#include "base/byte_buffer.hpp"
#include "base/descriptor.hpp"
#include "base/double_buffer.hpp"

struct ZSTD_CCtx_s;

namespace weft::tracedat_writer {

using Write = std::function<void(std::string_view bytes)>;

/// A file has each CPU's data in one piece, and events come for all CPUs at once. So their chunks wait in a
/// file with no name, compressed by a second thread. Failures throw Error.
class Spool {
 public:
  struct Chunk {
    uint64_t offset;
    uint32_t size;
  };

  explicit Spool(std::string folder);

  /// Takes the pages, and leaves an empty buffer in their place. `chunks` gains them by the next wait().
  void add(ByteBuffer& pages, std::vector<Chunk>& chunks);
  void wait();

  // These two come after wait().
  void copy(const Chunk& chunk, const Write& write);
  /// The two sizes, then the zstd frame. The view expires at the next call.
  std::string_view compress(std::string_view bytes);

 private:
  struct Task {
    ByteBuffer pages;
    std::vector<Chunk>* chunks = nullptr;
  };
  using Batch = std::array<Task, 16>;

  void hand_over();
  [[noreturn]] void fail(int code) const;

  std::string folder_;
  Descriptor file_;
  uint64_t size_ = 0;
  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> compressor_;
  size_t filled_count_ = 0;
  ByteBuffer packed_;
  DoubleBuffer<Batch> batches_;  ///< Last, as its work uses the others.
};

}  // namespace weft::tracedat_writer
