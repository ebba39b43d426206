// Follows one of weft's own traces as it grows.

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <charconv>
#include <map>
#include <utility>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "formats/ctf/folder.hpp"
#include "formats/ctf/open.hpp"
#include "formats/ctf/stray_files.hpp"
#include "formats/ctf/trace.hpp"
#include "formats/known_events/known_events.hpp"

namespace weft::ctf {
namespace {

class LiveTrace : public Trace {
 public:
  LiveTrace(const std::string& path, Descriptor folder, Metadata metadata)
      : Trace(path, std::move(metadata)), folder_(std::move(folder)) {
    // The last declaration may have been half written.
    warnings.clear();
  }

  /// The recorder writes declarations, then events, then `written_until`. Reading them in the opposite order
  /// ensures that every event up to that time is visible and declared.
  std::optional<int64_t> refresh() override {
    const bool is_live = is_being_written();
    const int64_t until_ns = written_until_ns();
    refresh_streams();
    refresh_metadata(is_live);
    read_switch_statement(*this);
    if (!is_live) read_ending(*this, "the recording was cut short");
    if (std::exchange(printed_types_, event_types.size()) != event_types.size()) attach_printers(*this);
    if (!is_live) check_side_files(*this);
    known_events::declare(*this);
    return is_live ? std::optional(until_ns) : std::nullopt;
  }

 private:
  /// A recorder holds a lock on the folder for as long as it lives.
  bool is_being_written() const {
    if (::faccessat(folder_.get(), "weft/complete", F_OK, 0) == 0) return false;
    if (::flock(folder_.get(), LOCK_SH | LOCK_NB) != 0) return errno == EWOULDBLOCK;
    ::flock(folder_.get(), LOCK_UN);
    return false;
  }

  int64_t written_until_ns() {
    // The file is rewritten in place, so one reading may be half old and half new.
    const std::string text = read_small_side_file(info.path, "written_until");
    int64_t time_ns = 0;
    if (text == read_small_side_file(info.path, "written_until")) {
      std::from_chars(text.data(), text.data() + text.size(), time_ns);
    }
    until_ns_ = std::max(until_ns_, time_ns);
    return until_ns_;
  }

  void refresh_streams() {
    std::vector<std::unique_ptr<Source>> files;
    for (const std::string& name : list_folder(info.path)) {
      if (name == "metadata" || name.starts_with('.')) continue;
      std::unique_ptr<Source> source = file_source(fmt::format("{}/{}", info.path, name));
      if (source && source->size != 0) files.push_back(std::move(source));
    }
    remove_stray_files(program_.metadata, files);
    std::vector<std::unique_ptr<Source>> added;
    for (std::unique_ptr<Source>& source : files) {
      const auto [entry, is_new] = sources_.try_emplace(source->path, source.get());
      entry->second->size = std::max(entry->second->size, source->size);
      if (is_new) added.push_back(std::move(source));
    }
    add_streams(std::move(added));
  }

  void refresh_metadata(bool is_live) {
    const std::string path = info.path + "/metadata";
    const std::unique_ptr<Source> source = file_source(path);
    if (!source || (source->size == metadata_bytes_ && is_live)) return;
    metadata_bytes_ = source->size;
    try {
      std::string text;
      Metadata metadata = load_metadata(info.path, text);
      if (!is_live && !metadata.damage.empty())
        warnings.push_back({path, metadata.valid_bytes, metadata.damage, true});
      program_.extend(std::move(metadata), event_types);
    } catch (const Error& error) {
      if (!is_live) warnings.push_back({path, {}, error.what(), true});
    }
  }

  Descriptor folder_;
  std::map<std::string, Source*> sources_;  ///< The streams own them.
  uint64_t metadata_bytes_ = 0;
  size_t printed_types_ = 0;  ///< How many event types there were when they last got printers.
  int64_t until_ns_ = 0;
};

}  // namespace

std::unique_ptr<model::Trace> open_live(const std::string& folder) {
  Descriptor descriptor(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!descriptor) {
    const int code = errno;
    throw errno_error(code, fmt::format("cannot follow '{}'", folder),
                      "name the folder that 'weft record' is writing");
  }
  std::string text;
  Metadata metadata = load_metadata(folder, text);
  if (!known_events::is_written_by_weft(metadata.environment)) {
    throw Error(ENOTSUP, fmt::format("cannot follow '{}'", folder),
                "only weft's own traces say how far they have been written", "read it without following");
  }
  return std::make_unique<LiveTrace>(folder, std::move(descriptor), std::move(metadata));
}

}  // namespace weft::ctf
