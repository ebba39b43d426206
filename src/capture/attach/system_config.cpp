#include "capture/attach/system_config.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "capture/ring/listener.hpp"

namespace weft::capture {
namespace {

constexpr mode_t readable_by_all = S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH;

/// Programs keep looking for a recorder that was killed until its configuration is removed.
bool is_current(const std::string& config) {
  const size_t address = config.find('/');
  return address != std::string::npos &&
         is_listening(config.substr(address, config.find(' ', address) - address));
}

}  // namespace

SystemConfig::SystemConfig(std::string text) : text_(std::move(text)) {
  if (::mkdir(wire::system_config_folder, S_IRWXU) == 0)
    ::chmod(wire::system_config_folder, readable_by_all | S_IXUSR | S_IXGRP | S_IXOTH);
  if (!rewrite(true)) {
    const int code = errno;
    throw errno_error(code, std::string("cannot reach starting programs through ") + wire::system_config_file,
                      "run weft with sudo, or record kernel events alone with --no-tracepoints");
  }
}

SystemConfig::~SystemConfig() { rewrite(false); }

bool SystemConfig::rewrite(bool includes_ours) const {
  // The lock is a private file, since any user could open the folder and hold a lock on it.
  const std::string path = wire::system_config_file;
  const Descriptor lock(::open((path + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!lock || ::flock(lock.get(), LOCK_EX) != 0) return false;
  const std::string earlier = read_file(path).value_or("");
  std::string text = includes_ours ? text_ + ";" : "";
  for (size_t begin = 0, end = 0; (end = earlier.find(';', begin)) != std::string::npos; begin = end + 1) {
    const std::string other = earlier.substr(begin, end - begin);
    if (other != text_ && is_current(other)) text += other + ";";
  }
  if (text.empty()) return ::unlink(path.c_str()) == 0;
  const std::string draft = path + ".part";
  const Descriptor file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, readable_by_all));
  return file && ::fchmod(file.get(), readable_by_all) == 0 && write_all(file.get(), text) &&
         ::rename(draft.c_str(), path.c_str()) == 0;
}

}  // namespace weft::capture
