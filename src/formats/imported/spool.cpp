#include "formats/imported/spool.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#include "base/files.hpp"

namespace weft::imported {
namespace {

constexpr size_t max_spool_memory = size_t{4} << 20;

std::string temporary_folder() {
  const char* const folder = std::getenv("TMPDIR");
  return folder != nullptr && *folder != '\0' ? folder : "/tmp";
}

[[noreturn]] void fail_to_spool(int code) {
  throw errno_error(code, fmt::format("cannot keep the trace's sorted events in '{}'", temporary_folder()),
                    "set TMPDIR to a folder with room for about twice the trace");
}

}  // namespace

void Spool::append(std::string_view bytes) {
  size_ += bytes.size();
  const size_t kept = std::min(bytes.size(), max_spool_memory - memory_.size());
  memory_.append(bytes.substr(0, kept));
  if (kept == bytes.size()) return;
  if (!file_) {
    std::string path = temporary_folder() + "/weft-XXXXXX";
    file_.reset(::mkostemp(path.data(), O_CLOEXEC));
    if (!file_) fail_to_spool(errno);
    ::unlink(path.c_str());
  }
  if (!write_all(file_.get(), bytes.substr(kept))) fail_to_spool(errno);
}

void Spool::read(uint64_t offset, size_t size, char* into) const {
  size_t done = offset < memory_.size() ? memory_.copy(into, size, offset) : 0;
  while (done < size) {
    const ssize_t count =
        ::pread(file_.get(), into + done, size - done, static_cast<off_t>(offset + done - memory_.size()));
    if (count == 0 || (count < 0 && errno != EINTR)) fail_to_spool(count == 0 ? EIO : errno);
    done += std::max<ssize_t>(count, 0);
  }
}

}  // namespace weft::imported
