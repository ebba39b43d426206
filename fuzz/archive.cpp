// A compressed file or an archive. Unpacking it must make plain files in its own folder, and leave nothing.

#include <sys/mman.h>
#include <sys/stat.h>

#include <weft/error.hpp>

#include "base/files.hpp"
#include "formats/archive/unpacked.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  ::setenv("WEFT_MAX_UNPACKED", "1M", 0);
  const weft::Descriptor file(::memfd_create("archive", MFD_CLOEXEC));
  if (!weft::write_all(file.get(), {reinterpret_cast<const char*>(bytes), size})) std::abort();
  std::string folder;
  try {
    const auto unpacked = weft::archive::Unpacked::open("/proc/self/fd/" + std::to_string(file.get()));
    if (!unpacked) return 0;
    folder = unpacked->scratch.path();
    for (const std::string& path : unpacked->files) {
      struct stat status{};
      if (::lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
          !weft::is_at_or_below(path, folder))
        std::abort();
    }
  } catch (const weft::Error&) {
    return 0;
  }
  if (::access(folder.c_str(), F_OK) == 0) std::abort();
  return 0;
}
