#include "base/files.hpp"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <memory>

namespace weft {

std::optional<std::string> read_file(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file ? read_all(file.get()) : std::nullopt;
}

std::optional<std::string> read_all(int descriptor) {
  std::string text;
  char block[16384];
  for (;;) {
    const ssize_t count = ::read(descriptor, block, sizeof block);
    if (count == 0) return text;
    if (count > 0) {
      text.append(block, count);
    } else if (errno != EINTR) {
      return std::nullopt;
    }
  }
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

std::string absolute_path(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> current(::getcwd(nullptr, 0), std::free);
  return path.empty() || path.starts_with('/') || !current ? path : std::string(current.get()) + '/' + path;
}

std::optional<std::string> real_path(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> resolved(::realpath(path.c_str(), nullptr), std::free);
  return resolved ? std::optional<std::string>(resolved.get()) : std::nullopt;
}

bool is_at_or_below(const std::string& path, const std::string& top) {
  const std::optional<std::string> inner = real_path(path);
  const std::optional<std::string> outer = real_path(top);
  return inner && outer && (*inner + '/').starts_with(*outer == "/" ? "/" : *outer + '/');
}

namespace {

std::vector<std::string> read_names(DIR* opened) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opened, ::closedir);
  if (!folder) return names;
  while (const dirent* entry = ::readdir(folder.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace

std::vector<std::string> list_folder(const std::string& path) { return read_names(::opendir(path.c_str())); }

std::vector<std::string> list_folder(const Descriptor& folder) {
  // The folder is opened again, since reading it moves the descriptor's position.
  const int own = ::openat(folder.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  return read_names(own >= 0 ? ::fdopendir(own) : nullptr);
}

}  // namespace weft
