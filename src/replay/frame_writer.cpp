#include "replay/frame_writer.hpp"

#include <zstd.h>

#include <cstring>
#include <future>
#include <utility>

#include "base/blocked_signals.hpp"
#include "replay/short_deltas.hpp"

namespace weft::replay {
namespace {

constexpr size_t max_jobs = 4;
/// zstd's time follows its output. A frame of this size takes some times as long as starting a thread.
constexpr size_t slow_stored_bytes = 16 << 10;

/// Deltas and times are noisy, so they take most of the compressor's time. At level 1, times would take twice
/// as long, to save half a byte a call. What a faster level saves on deltas goes into writing them. A thread
/// waits for its translations while code is compressed.
int compression_level_of(FrameKind kind) {
  return kind == FrameKind::deltas || kind == FrameKind::code ? -1 : kind == FrameKind::times ? -30 : 1;
}

}  // namespace

struct FrameWriter::Job {
  Job() {
    if (!compressor) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(compressor.get(), ZSTD_c_checksumFlag, 1);
  }

  void compress(FrameHeader header, std::string_view bytes) {
    ZSTD_CCtx_setParameter(compressor.get(), ZSTD_c_compressionLevel, compression_level_of(header.kind));
    const size_t room = ZSTD_compressBound(bytes.size());
    char* const to = stored.make_room(sizeof header + room);
    const size_t size = bytes.empty() ? 0
                                      : ZSTD_compress2(compressor.get(), to + sizeof header, room,
                                                       bytes.data(), bytes.size());
    if (ZSTD_isError(size) != 0) throw std::bad_alloc();
    header.stored_bytes = static_cast<uint32_t>(size);
    header.checksum = header.compute_checksum();
    std::memcpy(to, &header, sizeof header);
    stored.grow(sizeof header + size);
    is_path = header.kind == FrameKind::path;
  }

  void compress(const PathFrame& frame) {
    shorten_deltas(frame.deltas.view(), short_deltas);
    for (const auto& [kind, bytes] : {std::pair(FrameKind::changes, &frame.changes),
                                      std::pair(FrameKind::deltas, &std::as_const(short_deltas)),
                                      std::pair(FrameKind::times, &frame.times)}) {
      if (!bytes->empty()) compress({.kind = kind, .call = frame.header.call}, bytes->text());
    }
    compress(frame.header, frame.words.text());
  }

  std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> compressor = {ZSTD_createCCtx(), ZSTD_freeCCtx};
  PathFrame taken;
  Buffer<uint8_t> short_deltas;
  Buffer<char> stored;
  bool is_path = false;
  std::future<void> compression;  ///< Declared last, since it uses the other members.
};

FrameWriter::FrameWriter(std::function<void(std::string_view)> append) : append_(std::move(append)) {}

FrameWriter::~FrameWriter() = default;

void FrameWriter::write(FrameHeader header, std::string_view bytes) {
  add_job().compress(header, bytes);
  append_all_but(max_jobs);
}

void FrameWriter::write(const PathFrame& frame) {
  add_job().compress(frame);
  append_all_but(max_jobs);
}

void FrameWriter::start_writing(PathFrame& frame) {
  if (!are_paths_slow_) return write(frame);
  Job& job = add_job();
  std::swap(job.taken, frame);
  frame.header = job.taken.header;
  const BlockedSignals blocked;
  job.compression =
      std::async(std::launch::async | std::launch::deferred, [&job] { job.compress(job.taken); });
}

FrameWriter::Job& FrameWriter::add_job() {
  append_all_but(max_jobs - 1);
  if (spare_jobs_.empty()) return *jobs_.emplace_back(std::make_unique<Job>());
  Job& job = *jobs_.emplace_back(std::move(spare_jobs_.back()));
  spare_jobs_.pop_back();
  job.stored.clear();
  return job;
}

void FrameWriter::append_all_but(size_t count) {
  while (!jobs_.empty()) {
    std::future<void>& compression = jobs_.front()->compression;
    if (jobs_.size() <= count && compression.valid() &&
        compression.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
      return;
    const Job& job = *spare_jobs_.emplace_back(std::move(jobs_.front()));
    jobs_.pop_front();
    if (compression.valid()) compression.get();
    if (job.is_path) are_paths_slow_ = job.stored.size() >= slow_stored_bytes;
    append_(job.stored.text());
  }
}

}  // namespace weft::replay
