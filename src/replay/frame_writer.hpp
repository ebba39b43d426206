#pragma once

#include <functional>
#include <future>
#include <memory>

#include "replay/path_frame.hpp"

struct ZSTD_CCtx_s;

namespace weft::replay {

/// Compresses the log's frames, and appends them in the order given.
class FrameWriter {
 public:
  /// `append` is given whole frames, on the calling thread, and may throw.
  explicit FrameWriter(std::function<void(std::string_view)> append);

  void write(FrameHeader header, std::string_view bytes);
  void write(const PathFrame& frame);
  /// Compresses the frame on another thread, and leaves any contents in its buffers. The next call of any
  /// kind appends it.
  void start_writing(PathFrame& frame);
  void finish_writing();

 private:
  void compress(FrameHeader header, std::string_view bytes);
  void compress(const PathFrame& frame);
  void append_compressed();

  std::function<void(std::string_view)> append_;
  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> compressor_;
  Buffer<char> compressed_;
  PathFrame started_;
  std::future<void> compression_;  ///< Declared last, since it uses the other members.
};

}  // namespace weft::replay
