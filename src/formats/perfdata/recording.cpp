#include "formats/perfdata/recording.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/in_use.hpp"
#include "base/text.hpp"
#include "base/whole_number.hpp"
#include "formats/perfdata/scanner.hpp"
#include "symbols/binary.hpp"

namespace weft::perfdata {
namespace {

/// `perf record --threads` makes a folder with the file "data", and "data.N" for each of its threads.
std::vector<std::string> parts_of(const Recording& recording) {
  std::vector<std::string> parts;
  if (!recording.description.has_parts || symbols::base_name(recording.files[0].path()) != "data")
    return parts;
  const std::string folder = recording.folder();
  for (const std::string& name : list_folder(folder + '.')) {
    std::string_view number = name;
    if (take_prefix(number, "data.") && whole_number<uint32_t>(number)) parts.push_back(folder + name);
  }
  return parts;
}

std::shared_ptr<const Recording> read_recording(File file) {
  auto recording = std::make_shared<Recording>(std::move(file));
  const Description& description = recording->description;
  const std::string& path = recording->files[0].path();
  Scanner scanner(*recording);
  scanner.scan(0, description.records_begin, description.records_end);
  for (const std::string& part : parts_of(*recording)) {
    const uint64_t size = recording->files.emplace_back(part).size();
    scanner.scan(recording->files.size() - 1, 0, size);
  }
  if (description.attributes.all.empty()) {
    throw Error(EBADMSG, fmt::format("cannot read any event from '{}'", path),
                "it ends before it says what was recorded", "copy the file again, or record it anew");
  }
  scanner.finish();
  return recording;
}

}  // namespace

std::shared_ptr<const Recording> Recording::open(const std::string& path) {
  static InUse<Recording> in_use;
  File file(path);
  const std::string version = file.version();
  return in_use.get(version, [&] { return read_recording(std::move(file)); });
}

std::vector<std::string> Recording::symbol_folders() const {
  const std::scoped_lock lock(folders_mutex_);
  return symbol_folders_;
}

void Recording::add_symbol_folders(const std::vector<std::string>& folders) const {
  const std::scoped_lock lock(folders_mutex_);
  for (const std::string& folder : folders) {
    if (std::ranges::count(symbol_folders_, folder) == 0) symbol_folders_.push_back(folder);
  }
}

}  // namespace weft::perfdata
