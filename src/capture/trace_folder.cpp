#include "capture/trace_folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "base/file_manager_metadata.hpp"
#include "base/files.hpp"
#include "model/stream_name.hpp"

namespace weft::capture {
namespace {

constexpr const char* choose_another = "move it away, or choose another path with -o";

bool starts_like_our_metadata(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW));
  std::string head(4096, '\0');
  return file && ::read(file.get(), head.data(), head.size()) > 0 &&
         head.find("tracer_name = \"weft\";") != std::string::npos;
}

bool is_part_of_a_trace(const std::string& name) {
  return name == "metadata" || name == "weft" || is_file_manager_metadata(name) ||
         (name.find('.') == std::string::npos && !model::parse_stream_name(name).source.empty());
}

/// Whether there is a trace at `path`. Throws if there is anything else, or the trace is still being written.
bool find_trace(const std::string& path) {
  const auto refuse = [&](int code, std::string cause) {
    return Error(code, fmt::format("will not replace '{}'", path), std::move(cause), choose_another);
  };
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) return false;
  if (!S_ISDIR(status.st_mode)) throw refuse(EEXIST, "it is not a weft trace");
  const Descriptor folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder) throw refuse(errno, "it cannot be read, so it may not be a weft trace");
  if (!starts_like_our_metadata(path + "/metadata")) throw refuse(EEXIST, "it is not a weft trace");
  for (const std::string& name : list_folder(path)) {
    if (!is_part_of_a_trace(name))
      throw refuse(EEXIST, fmt::format("it holds '{}', which weft did not write", name));
  }
  if (::flock(folder.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw Error(EBUSY, fmt::format("will not replace '{}'", path), "another weft is still recording to it",
                "choose another path with -o");
  }
  return true;
}

[[noreturn]] void fail_to_create(int code, const std::string& path) {
  throw errno_error(code, fmt::format("cannot create the trace '{}'", path),
                    code == ENOENT
                        ? "make the folder that is to hold it, or choose another path with -o"
                        : "choose a folder that you can write to with -o, as in -o /tmp/weft.trace");
}

std::string parent_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, slash + 1);
}

}  // namespace

TraceFolder::TraceFolder(std::string path, Policy policy) : path_(std::move(path)), policy_(policy) {
  while (path_.size() > 1 && path_.ends_with('/')) path_.pop_back();
  if (path_.empty()) throw Error(EINVAL, "the trace's path is empty", {}, "give one after -o");
  struct stat status{};
  if (::lstat((path_ + ".old").c_str(), &status) != 0 && errno == ENAMETOOLONG) fail_to_create(errno, path_);
  if (!is_vacant()) find_trace(path_);
  find_trace(path_ + ".old");
  ScratchFolder::remove_abandoned(parent_of(path_));
  if (!scratch_.emplace(parent_of(path_))) fail_to_create(errno, path_);
  const std::string draft = scratch_->path() + "/new";
  if (::mkdir(draft.c_str(), S_IRWXU) != 0) fail_to_create(errno, path_);
  folder_.reset(::open(draft.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!folder_) fail_to_create(errno, path_);
  ::flock(folder_.get(), LOCK_EX | LOCK_NB);
  give_to_sudo_caller(folder_);
}

TraceFolder::~TraceFolder() {
  if (is_committed_) return;
  for (; !moves_.empty(); moves_.pop_back())
    ::rename(moves_.back().second.c_str(), moves_.back().first.c_str());
}

/// A rename replaces an empty folder, and refuses any other.
bool TraceFolder::is_vacant() const {
  const Descriptor folder(::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  return policy_ == takes_empty_folder && folder && list_folder(folder).empty();
}

void TraceFolder::unlock() const { ::flock(folder_.get(), LOCK_UN); }

void TraceFolder::move(const std::string& from, const std::string& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) {
    const int code = errno;
    throw errno_error(code, fmt::format("cannot move '{}' to '{}'", from, to), "choose another path with -o");
  }
  moves_.emplace_back(from, to);
}

void TraceFolder::put_in_place() {
  if (!is_vacant() && find_trace(path_)) {
    const std::string old_path = path_ + ".old";
    if (find_trace(old_path)) {
      move(old_path, scratch_->path() + "/old");
      has_trace_to_remove_ = true;
    }
    move(path_, old_path);
  }
  move(scratch_->path() + "/new", path_);
}

void TraceFolder::commit() {
  if (std::exchange(is_committed_, true)) return;
  // Deleting gigabytes takes so long that the buffers would overflow, so another thread does it.
  if (has_trace_to_remove_) {
    remover_ = std::jthread([this] { scratch_.reset(); });
  } else {
    scratch_.reset();
  }
}

bool TraceFolder::await_removal() {
  if (!remover_.joinable()) return false;
  remover_.join();
  return true;
}

}  // namespace weft::capture
