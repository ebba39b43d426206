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

/// A trace.dat stores each CPU's data contiguously, but events arrive for all CPUs at once. So a second
/// thread compresses each chunk into a temporary file, from which it is copied at the end. Failures throw
/// Error.
class Spool {
 public:
  struct Chunk {
    uint64_t offset;
    uint32_t size;
  };

  explicit Spool(std::string folder);

  /// Queues `pages` for compression, and swaps an empty buffer in. Their Chunk is in `chunks` by the time
  /// that wait() returns.
  void add(ByteBuffer& pages, std::vector<Chunk>& chunks);
  void wait();

  // Call these two only after wait().
  void copy(const Chunk& chunk, const Write& write);
  /// Returns the compressed size, the original size and the zstd frame. The view is valid until the next
  /// call.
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
  DoubleBuffer<Batch> batches_;  ///< Declared last, as its thread uses the members above.
};

}  // namespace weft::tracedat_writer
