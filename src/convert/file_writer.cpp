#include "convert/file_writer.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "present/text/output.hpp"
#include "reader/batch_hook.hpp"

namespace weft::convert {

void FileWriter::write(std::string_view bytes) {
  constexpr uint64_t bytes_between_hooks = uint64_t{1} << 20;
  write_behind_.add(file_, bytes);
  const uint64_t before = std::exchange(size_bytes_, size_bytes_ + bytes.size());
  // A trace.dat is written after its last event has been read, and that has to be interruptible too.
  if (size_bytes_ / bytes_between_hooks != before / bytes_between_hooks) reader::BatchHook::call();
}

void FileWriter::flush(std::string_view bytes) const {
  if (!write_all(file_.get(), bytes)) errno == EPIPE ? throw present::OutputClosed() : fail(errno);
}

void FileWriter::fail(int code) const {
  const bool is_full = code == ENOSPC || code == EDQUOT || code == EFBIG;
  throw errno_error(code, fmt::format("cannot write '{}'", path_),
                    is_full          ? "make room, or choose another place with -o"
                    : code == ENOENT ? "make the folder that is to hold it, or choose another path with -o"
                                     : "choose another path with -o");
}

}  // namespace weft::convert
