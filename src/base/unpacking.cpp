#include "base/unpacking.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/units.hpp"

namespace weft {
namespace {

constexpr const char* other_folder_remedy = "name a folder with room in TMPDIR";

}  // namespace

std::string temporary_folder() {
  const char* const chosen = ::secure_getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
}

Descriptor make_unnamed_file() {
  std::string path = temporary_folder() + "/weft-XXXXXX";
  Descriptor file(::mkostemp(path.data(), O_CLOEXEC));
  if (!file) {
    const int code = errno;
    throw errno_error(code, fmt::format("cannot make a file in '{}'", temporary_folder()),
                      other_folder_remedy);
  }
  ::unlink(path.c_str());
  return file;
}

UnpackingBudget::UnpackingBudget(std::string name, uint64_t packed_bytes, uint64_t ratio)
    : name_(std::move(name)),
      allowed_bytes_((uint64_t{256} << 20) + std::min(packed_bytes, uint64_t{1} << 48) * ratio) {
  if (const char* const chosen = ::secure_getenv("WEFT_MAX_UNPACKED"); chosen != nullptr && *chosen != '\0')
    allowed_bytes_ = parse_size_bytes(chosen);
  struct statvfs disk{};
  if (::statvfs(temporary_folder().c_str(), &disk) == 0 && disk.f_blocks != 0)
    room_bytes_ = disk.f_bavail * disk.f_frsize / 10 * 9;
}

void UnpackingBudget::spend(uint64_t bytes) {
  spent_bytes_ += bytes;
  if (spent_bytes_ > allowed_bytes_) {
    throw Error(EFBIG, fmt::format("cannot unpack '{}'", name_),
                fmt::format("it expands to more than {}", format_size(allowed_bytes_)),
                "if you trust it, allow more with a size such as WEFT_MAX_UNPACKED=100G");
  }
  if (spent_bytes_ > room_bytes_) {
    throw Error(ENOSPC, fmt::format("cannot unpack '{}'", name_),
                fmt::format("it would fill '{}'", temporary_folder()), other_folder_remedy);
  }
}

void UnpackingBudget::write(const Descriptor& file, std::string_view bytes) {
  spend(bytes.size());
  if (write_all(file.get(), bytes)) return;
  const int code = errno;
  throw errno_error(code, fmt::format("cannot unpack '{}' into '{}'", name_, temporary_folder()),
                    other_folder_remedy);
}

}  // namespace weft
