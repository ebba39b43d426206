#include "formats/ctf_writer/trace_writer.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include <limits>

#include "base/error.hpp"
#include "base/files.hpp"
#include "formats/ctf_writer/tsdl.hpp"

namespace weft::ctf_writer {
namespace {

uint64_t size_of(const Descriptor& folder, const std::string& name) {
  struct stat status{};
  return ::fstatat(folder.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_size : 0;
}

}  // namespace

TraceWriter::TraceWriter(const std::string& path)
    : TraceWriter(Descriptor(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)), path) {}

TraceWriter::TraceWriter(const Descriptor& folder, std::string path)
    : TraceWriter(folder, std::move(path), tsdl_preamble()) {}

TraceWriter::TraceWriter(const Descriptor& folder, std::string path, std::string_view preamble)
    : path_(std::move(path)), folder_(folder ? ::fcntl(folder.get(), F_DUPFD_CLOEXEC, 0) : -1) {
  if (!folder_) fail(errno);
  metadata_ = create_file("metadata");
  add_metadata(preamble);
}

TraceWriter::TraceWriter(const Descriptor& folder, std::string path, const TraceWriter& original)
    : path_(std::move(path)), folder_(::fcntl(folder.get(), F_DUPFD_CLOEXEC, 0)) {
  if (!folder_) fail(errno);
  copy_files(original.folder_, "");
}

void TraceWriter::copy_files(const Descriptor& from, const std::string& prefix) {
  for (const std::string& name : list_folder(from)) {
    const Descriptor entry(
        ::openat(from.get(), name.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
    struct stat status{};
    if (!entry || ::fstat(entry.get(), &status) != 0) fail(errno);
    if (S_ISDIR(status.st_mode)) copy_files(entry, prefix + name + "/");
    if (!S_ISREG(status.st_mode)) continue;
    const Descriptor copy = create_file(prefix + name);
    ::fcntl(copy.get(), F_SETFL, 0);  // sendfile refuses O_APPEND.
    ssize_t count = 0;
    while ((count = ::sendfile(copy.get(), entry.get(), nullptr, size_t{1} << 30)) > 0) size_bytes_ += count;
    if (count < 0) fail(errno);
  }
}

ssize_t TraceWriter::retry_when_full(uint64_t size_bytes, const auto& call) {
  for (;;) {
    const ssize_t result = call();
    if (result >= 0) return result;
    const int code = errno;
    const bool is_full = code == ENOSPC || code == EDQUOT;
    const std::lock_guard lock(appending_);
    if (code == EINTR || (is_full && disk_ && disk_->release(size_bytes))) continue;
    errno = code;
    return result;
  }
}

EventId TraceWriter::declare(const EventLayout& layout) {
  std::string body = tsdl_event_body(layout);
  if (const auto known = ids_by_declaration_.find(body); known != ids_by_declaration_.end()) {
    return known->second;
  }
  if (ids_by_declaration_.size() > std::numeric_limits<EventId>::max()) {
    throw Error(EOVERFLOW, fmt::format("cannot add the event '{}' to the trace", layout.name),
                "a trace holds at most 65,536 kinds of event", "record fewer, with -e and -u");
  }
  const auto id = static_cast<EventId>(ids_by_declaration_.size());
  append(metadata_, fmt::format("\nevent {{\n  id = {};\n{}}};\n", id, body));
  ids_by_declaration_.emplace(std::move(body), id);
  layouts_.push_back(layout);
  return id;
}

void TraceWriter::write_side_file(const std::string& name, std::string_view bytes) {
  const std::string path = "weft/" + name;
  const std::string draft = path + ".part";
  append(create_file(draft), bytes);
  size_bytes_ -= size_of(folder_, path);
  const auto rename = [&] { return ::renameat(folder_.get(), draft.c_str(), folder_.get(), path.c_str()); };
  if (retry_when_full(0, rename) != 0) fail(errno);
}

Descriptor TraceWriter::create_file(const std::string& name) {
  for (size_t slash = name.find('/'); slash != std::string::npos; slash = name.find('/', slash + 1)) {
    const std::string parent = name.substr(0, slash);
    if (retry_when_full(0, [&] { return ::mkdirat(folder_.get(), parent.c_str(), S_IRWXU); }) == 0)
      give_to_owner(parent);
  }
  Descriptor file(static_cast<int>(retry_when_full(0, [&] {
    return ::openat(folder_.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC,
                    S_IRUSR | S_IWUSR);
  })));
  if (!file) fail(errno);
  give_to_owner(name);
  return file;
}

void TraceWriter::append(const Descriptor& file, std::string_view bytes) {
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t count =
        retry_when_full(rest.size(), [&] { return ::write(file.get(), rest.data(), rest.size()); });
    if (count < 0) fail(errno);
    rest.remove_prefix(count);
  }
  const std::lock_guard lock(appending_);
  size_bytes_ += bytes.size();
  if (disk_) disk_->count_write(bytes.size(), size_bytes_);
}

void TraceWriter::remove_file(const std::string& name) {
  size_bytes_ -= size_of(folder_, name);
  ::unlinkat(folder_.get(), name.c_str(), 0);
}

void TraceWriter::mark_written_until(uint64_t time_ns) {
  if (!written_until_) {
    written_until_ = create_file("weft/written_until");
    ::fcntl(written_until_.get(), F_SETFL, 0);  // It is rewritten in place.
  }
  const std::string line = fmt::format("{:020}\n", time_ns);
  if (retry_when_full(0, [&] { return ::pwrite(written_until_.get(), line.data(), line.size(), 0); }) < 0)
    fail(errno);
}

void TraceWriter::give_to_owner(const std::string& name) const {
  struct stat folder{};
  if (::fstat(folder_.get(), &folder) != 0 || folder.st_uid == ::geteuid()) return;
  if (::fchownat(folder_.get(), name.c_str(), folder.st_uid, folder.st_gid, AT_SYMLINK_NOFOLLOW) != 0) {
    fail(errno);
  }
}

void TraceWriter::fail(int code) const {
  const bool is_full = code == ENOSPC || code == EDQUOT || code == EFBIG;
  throw errno_error(code, fmt::format("cannot write to the trace '{}'", path_),
                    is_full ? "make room, or choose another place with -o" : "choose another place with -o");
}

}  // namespace weft::ctf_writer
