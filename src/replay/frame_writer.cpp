#include "replay/frame_writer.hpp"

#include <zstd.h>

#include <cstring>
#include <utility>

#include "base/blocked_signals.hpp"

namespace weft::replay {
namespace {

/// Deltas and times are noisy, so they take most of the compressor's time. At level 1, deltas would take a
/// third longer and be a twentieth smaller; times would take twice as long, to save half a byte a call.
/// A thread waits for its translations while code is compressed.
int compression_level_of(FrameKind kind) {
  return kind == FrameKind::deltas || kind == FrameKind::code ? -1 : kind == FrameKind::times ? -30 : 1;
}

}  // namespace

FrameWriter::FrameWriter(std::function<void(std::string_view)> append)
    : append_(std::move(append)), compressor_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
  if (!compressor_) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_checksumFlag, 1);
}

void FrameWriter::write(FrameHeader header, std::string_view bytes) {
  finish_writing();
  compress(header, bytes);
  append_compressed();
}

void FrameWriter::write(const PathFrame& frame) {
  finish_writing();
  compress(frame);
  append_compressed();
}

void FrameWriter::start_writing(PathFrame& frame) {
  finish_writing();
  std::swap(started_, frame);
  frame.header = started_.header;
  const BlockedSignals blocked;
  compression_ = std::async(std::launch::async | std::launch::deferred, [this] { compress(started_); });
}

void FrameWriter::finish_writing() {
  if (!compression_.valid()) return;
  compression_.get();
  append_compressed();
}

void FrameWriter::compress(const PathFrame& frame) {
  for (const auto& [kind, bytes] :
       {std::pair(FrameKind::changes, &frame.changes), std::pair(FrameKind::deltas, &frame.deltas),
        std::pair(FrameKind::times, &frame.times)}) {
    if (!bytes->empty()) compress({.kind = kind, .call = frame.header.call}, bytes->text());
  }
  compress(frame.header, frame.words.text());
}

void FrameWriter::compress(FrameHeader header, std::string_view bytes) {
  ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_compressionLevel, compression_level_of(header.kind));
  const size_t room = ZSTD_compressBound(bytes.size());
  char* const to = compressed_.make_room(sizeof header + room);
  const size_t size =
      bytes.empty() ? 0
                    : ZSTD_compress2(compressor_.get(), to + sizeof header, room, bytes.data(), bytes.size());
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();
  header.stored_bytes = static_cast<uint32_t>(size);
  header.checksum = header.compute_checksum();
  std::memcpy(to, &header, sizeof header);
  compressed_.grow(sizeof header + size);
}

void FrameWriter::append_compressed() {
  const std::string_view frames = compressed_.text();
  compressed_.clear();
  append_(frames);
}

}  // namespace weft::replay
