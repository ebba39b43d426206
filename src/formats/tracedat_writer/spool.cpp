#include "formats/tracedat_writer/spool.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <zstd.h>

#include <span>

#include "base/error.hpp"
#include "base/files.hpp"

namespace weft::tracedat_writer {
namespace {

constexpr int compression_level = 1;

}  // namespace

Spool::Spool(std::string folder) : folder_(std::move(folder)), compressor_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
  file_.reset(::open(folder_.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (file_) return;
  // Not every file system supports O_TMPFILE.
  std::string path = folder_ + "/.weft-XXXXXX";
  file_.reset(::mkostemp(path.data(), O_CLOEXEC));
  if (!file_) fail(errno);
  ::unlink(path.c_str());
}

void Spool::add(ByteBuffer& pages, std::vector<Chunk>& chunks) {
  Task& task = batches_.filling()[filled_count_++];
  std::swap(pages, task.pages);
  pages.clear();
  task.chunks = &chunks;
  if (filled_count_ == batches_.filling().size()) hand_over();
}

void Spool::hand_over() {
  batches_.hand_over([this, count = std::exchange(filled_count_, 0)](const Batch& batch) {
    for (const Task& task : std::span(batch).first(count)) {
      const std::string_view packed = compress(task.pages.view());
      if (!write_all(file_.get(), packed)) fail(errno);
      task.chunks->push_back({size_, static_cast<uint32_t>(packed.size())});
      size_ += packed.size();
    }
  });
}

void Spool::wait() {
  hand_over();
  batches_.wait();
}

void Spool::copy(const Chunk& chunk, const Write& write) {
  packed_.clear();
  const ssize_t count =
      ::pread(file_.get(), packed_.room(chunk.size), chunk.size, static_cast<off_t>(chunk.offset));
  if (count != chunk.size) fail(count < 0 ? errno : EIO);
  packed_.advance(chunk.size);
  write(packed_.view());
}

std::string_view Spool::compress(std::string_view bytes) {
  constexpr size_t sizes_bytes = 2 * sizeof(uint32_t);
  const size_t most = ZSTD_compressBound(bytes.size());
  packed_.clear();
  std::byte* const to = packed_.room(sizes_bytes + most);
  const size_t size = ZSTD_compressCCtx(compressor_.get(), to + sizes_bytes, most, bytes.data(), bytes.size(),
                                        compression_level);
  if (ZSTD_isError(size) != 0) throw Error(ENOMEM, "cannot compress the trace", ZSTD_getErrorName(size));
  store(store(to, static_cast<uint32_t>(size)), static_cast<uint32_t>(bytes.size()));
  packed_.advance(sizes_bytes + size);
  return packed_.view();
}

void Spool::fail(int code) const {
  throw errno_error(
      code, fmt::format("cannot write a temporary file in '{}'", folder_),
      "a trace.dat needs twice its size there while it is made; make room, or choose another place");
}

}  // namespace weft::tracedat_writer
