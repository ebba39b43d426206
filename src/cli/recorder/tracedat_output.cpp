#include "cli/recorder/tracedat_output.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/error.hpp"
#include "cli/conversion.hpp"
#include "formats/tracedat/tracedat.hpp"

namespace weft::cli {
namespace {

uint64_t free_bytes_at(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::space(path, ignored).available;
}

}  // namespace

void check_tracedat_path(const std::string& path) {
  for (const std::string& name : {path, path + ".old"}) {
    struct stat status{};
    if (::lstat(name.c_str(), &status) != 0 || (S_ISREG(status.st_mode) && tracedat::has_signature(name)))
      continue;
    throw Error(EEXIST, fmt::format("will not replace '{}'", name), "it is not a trace.dat file",
                "move it away, or choose another path with -o");
  }
}

uint64_t deliver_tracedat(const std::string& path, uint64_t reserve_bytes,
                          const std::function<void(const std::string&)>& tell) {
  const std::string folder = recording_folder(path);
  try {
    check_tracedat_path(path);
    const uint64_t floor_bytes = std::min(reserve_bytes, free_bytes_at(folder)) / 2;
    const auto check_room = [&] {
      if (free_bytes_at(folder) < floor_bytes)
        throw Error(ENOSPC, fmt::format("cannot make '{}'", path), "the disk is nearly full");
    };
    Reader reader = Reader::open(folder);
    const Converted converted = convert_traces(
        reader,
        {.output = path, .format = &format_named("tracedat"), .keeps_old_file = true, .check = check_room});
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
    if (!converted.omissions.empty()) tell(converted.omissions);
    return converted.size_bytes;
  } catch (const Error& error) {
    throw Error(
        error.code(), error.problem(), error.cause(),
        fmt::format("the recording is whole in '{}'; 'weft convert' makes a trace.dat of it", folder));
  }
}

}  // namespace weft::cli
