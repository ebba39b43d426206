#include "cli/output_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/files.hpp"

namespace weft::cli {
namespace {

std::string path_of(const Descriptor& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

bool is_standard(const std::string& path) { return path == "-" || path == "/dev/stdout"; }

}  // namespace

bool OutputFile::is_stream(const std::string& path) {
  struct stat status{};
  return is_standard(path) || (::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode));
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  const bool exists = ::access(path_.c_str(), F_OK) == 0;
  if (!exists && errno != ENOENT) writer_.fail(errno);
  if (is_stream(path_)) {
    file_.reset(is_standard(path_) ? ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                   : ::open(path_.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file_) writer_.fail(errno);
    const char* const temporary = std::getenv("TMPDIR");
    folder_ = temporary != nullptr && *temporary != '\0' ? temporary : "/tmp";
    return;
  }
  if (exists && ::access(path_.c_str(), W_OK) != 0) writer_.fail(errno);
  target_ = real_path(path_).value_or(absolute_path(path_));
  folder_ = target_.substr(0, std::max<size_t>(target_.rfind('/'), 1));
  capture::ScratchFolder::remove_abandoned(folder_);
  // A file with no name leaves nothing behind even if weft is killed, but not every file system has them.
  file_.reset(::open(folder_.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file_ || ::access(path_of(file_).c_str(), F_OK) != 0) {
    file_.reset(
        ::open(make_draft_path().c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
    if (!file_) writer_.fail(errno);
  }
  capture::give_to_sudo_caller(file_);
}

std::string OutputFile::make_draft_path() {
  if (!scratch_ && !scratch_.emplace(folder_)) writer_.fail(errno);
  return scratch_->path() + "/new";
}

void OutputFile::commit(const std::string& old_path) {
  writer_.finish();
  if (target_.empty()) return;
  const bool is_nameless = !scratch_;
  const std::string draft = make_draft_path();
  if (is_nameless &&
      ::linkat(AT_FDCWD, path_of(file_).c_str(), AT_FDCWD, draft.c_str(), AT_SYMLINK_FOLLOW) != 0)
    writer_.fail(errno);
  // A network file system reports a full disk only now.
  if (::close(file_.release()) != 0) writer_.fail(errno);
  if (!old_path.empty() && ::rename(target_.c_str(), old_path.c_str()) != 0 && errno != ENOENT)
    writer_.fail(errno);
  if (::rename(draft.c_str(), target_.c_str()) != 0) writer_.fail(errno);
  scratch_.reset();
}

}  // namespace weft::cli
