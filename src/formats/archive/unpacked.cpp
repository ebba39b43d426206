#include "formats/archive/unpacked.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>

#include <set>

#include "base/error.hpp"
#include "base/in_use.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "base/unpacking.hpp"
#include "formats/archive/entries.hpp"

namespace weft::archive {
namespace {

// docs/reading.md states these.
constexpr uint64_t max_ratio = 200;
constexpr size_t max_entries = 100'000;
constexpr size_t max_path_depth = 32;
constexpr unsigned max_wrappings = 4;
/// What a file or a folder takes, however small it is.
constexpr uint64_t entry_bytes = 4096;

/// Without any leading slash or "./". Empty if it leads out of its folder, or is too deep.
std::optional<std::string> contained_path(std::string_view name) {
  std::string path;
  for (size_t depth = 0; !name.empty();) {
    const std::string_view part = take_until(name, '/');
    if (part.empty() || part == ".") continue;
    if (part == ".." || ++depth > max_path_depth) return {};
    path.append("/").append(part);
  }
  return path;
}

/// It makes only plain files and folders, so no path can lead elsewhere through a link.
class Unpacker {
 public:
  Unpacker(Unpacked& result, const struct stat& source) : result_(result), modified_(source.st_mtim) {}

  void unpack_file(const std::string& path, Wrapping wrapping, uint64_t size) {
    budget_.emplace(result_.name, size, max_ratio);
    unpack(path, wrapping, destination(), 1);
  }

  void unpack_stream(int descriptor, bool is_file) {
    const std::string copy = result_.scratch.path() + "/input";
    UnpackingBudget room(result_.name, UINT64_MAX, 1);
    const Descriptor file = create(copy);
    uint64_t size = 0;
    for (ssize_t count = 0; (count = ::read(descriptor, block_.data(), block_.size())) != 0;) {
      pollfd input = {descriptor, POLLIN};
      if (count < 0 && (errno == EINTR || (errno == EAGAIN && ::poll(&input, 1, -1) != 0))) continue;
      if (const int code = errno; count < 0)
        throw errno_error(code, fmt::format("cannot read '{}'", result_.name));
      room.write(file, {block_.data(), static_cast<size_t>(count)});
      size += count;
    }
    if (size == 0) {
      throw Error(ENODATA, fmt::format("'{}' is not a trace", result_.name), "nothing came through it",
                  "see whether the command before the pipe has failed");
    }
    if (!is_file) modified_.tv_nsec = UTIME_NOW;
    date(file);
    const Wrapping wrapping = wrapping_of(copy);
    if (wrapping == Wrapping::none) return result_.files.push_back(copy);
    unpack_file(copy, wrapping, size);
    ::unlink(copy.c_str());
  }

  void finish() {
    if (result_.files.empty()) ::mkdir(destination().c_str(), S_IRWXU);
    result_.top = result_.files.size() == 1 ? result_.files[0] : destination();
    if (left_out_count_ == 0) return;
    result_.warnings.push_back(
        {result_.name,
         {},
         fmt::format("left out {}, such as '{}': links, devices and paths that lead outside are not unpacked",
                     format_count_of(left_out_count_, "member"), first_left_out_)});
  }

 private:
  std::string destination() const { return result_.scratch.path() + "/contents"; }

  static Descriptor create(const std::string& path) {
    // An archive that was added to has the newer copy of a file last.
    ::unlink(path.c_str());
    return Descriptor(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  }

  /// A format may compare a trace's age with that of the programs that it names.
  void date(const Descriptor& file) const {
    const timespec times[] = {modified_, modified_};
    ::futimens(file.get(), times);
  }

  /// Makes each folder above the path.
  void make_parents(const std::string& path) {
    for (size_t end = result_.scratch.path().size(); (end = path.find('/', end + 1)) != std::string::npos;) {
      if (::mkdir(path.substr(0, end).c_str(), S_IRWXU) == 0) budget_->spend(entry_bytes);
    }
  }

  /// `to` becomes a folder for an archive, and a file for what is only compressed.
  // NOLINTNEXTLINE(misc-no-recursion): max_wrappings bounds it.
  void unpack(const std::string& path, Wrapping wrapping, const std::string& to, unsigned depth) {
    std::set<std::string> made;
    const std::unique_ptr<Entries> entries = Entries::open(path, wrapping);
    while (const std::optional<Entries::Entry> entry = entries->next()) add(*entry, *entries, to, made);
    if (!entries->damage.empty()) {
      const std::string place = depth == 1 ? result_.name : result_.shown(to);
      result_.warnings.push_back({place, {}, "it cannot be unpacked whole: " + entries->damage, true});
    }
    for (const std::string& file : made) {
      const Wrapping inner = depth < max_wrappings ? wrapping_of(file) : Wrapping::none;
      const std::string packed = fmt::format("{}/packed{}", result_.scratch.path(), depth);
      if (inner == Wrapping::none || ::rename(file.c_str(), packed.c_str()) != 0) {
        result_.files.push_back(file);
        continue;
      }
      unpack(packed, inner, without_suffix(file), depth + 1);
      ::unlink(packed.c_str());
    }
  }

  /// "trace.dat" for "trace.dat.gz", unless that is taken.
  static std::string without_suffix(const std::string& path) {
    const size_t dot = path.rfind('.');
    const bool has_suffix = dot != std::string::npos && dot > path.rfind('/') + 1;
    return has_suffix && ::access(path.substr(0, dot).c_str(), F_OK) != 0 ? path.substr(0, dot) : path;
  }

  void add(const Entries::Entry& entry, Entries& entries, const std::string& to,
           std::set<std::string>& made) {
    if (++entry_count_ > max_entries) {
      throw Error(E2BIG, fmt::format("cannot unpack '{}'", result_.name),
                  fmt::format("it has more than {} members", format_count(max_entries)),
                  "unpack the trace yourself");
    }
    budget_->spend(entry_bytes);
    const std::optional<std::string> below = contained_path(entry.name.value_or(""));
    const std::string path = to + below.value_or("");
    Descriptor file;
    bool is_made = false;
    if (below && entry.kind != Entries::Entry::other) {
      make_parents(entry.kind == Entries::Entry::folder ? path + '/' : path);
      if (entry.kind == Entries::Entry::file) file = create(path);
      const std::string target = to + contained_path(entry.target).value_or("");
      is_made = file || (entry.kind == Entries::Entry::hard_link && made.contains(target) &&
                         ::link(target.c_str(), path.c_str()) == 0);
    }
    if (is_made) made.insert(path);
    if (!is_made && entry.kind != Entries::Entry::folder && left_out_count_++ == 0)
      first_left_out_ = entry.name.value_or("");
    // Even what is left out takes time to decompress.
    while (const size_t count = entries.read(block_))
      file ? budget_->write(file, {block_.data(), count}) : budget_->spend(count);
    if (file) date(file);
  }

  Unpacked& result_;
  timespec modified_;
  std::optional<UnpackingBudget> budget_;
  std::string block_ = std::string(size_t{64} * 1024, '\0');
  size_t entry_count_ = 0, left_out_count_ = 0;
  std::string first_left_out_;
};

std::shared_ptr<const Unpacked> unpack(const std::string& path, const struct stat& status,
                                       Wrapping wrapping) {
  auto result = std::make_shared<Unpacked>();
  result->name = path;
  Unpacker unpacker(*result, status);
  if (wrapping != Wrapping::none) {
    unpacker.unpack_file(path, wrapping, status.st_size);
  } else if (path == standard_input) {
    unpacker.unpack_stream(STDIN_FILENO, S_ISREG(status.st_mode));
  } else if (const Descriptor pipe(::open(path.c_str(), O_RDONLY | O_CLOEXEC)); pipe) {
    unpacker.unpack_stream(pipe.get(), false);
  } else {
    return nullptr;
  }
  unpacker.finish();
  return result;
}

std::shared_ptr<const Unpacked> unpack_standard_input() {
  struct stat status{};
  if (::fstat(STDIN_FILENO, &status) != 0 || S_ISCHR(status.st_mode)) {
    throw Error(EINVAL, "cannot read a trace from the standard input", "it is no pipe or file",
                "pipe a trace into weft, or name one");
  }
  return unpack(std::string(standard_input), status, Wrapping::none);
}

}  // namespace

std::shared_ptr<const Unpacked> Unpacked::open(const std::string& path) {
  if (path == standard_input) {
    static const std::shared_ptr<const Unpacked> input = unpack_standard_input();
    return input;
  }
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return nullptr;
  const Wrapping wrapping = S_ISREG(status.st_mode) ? wrapping_of(path) : Wrapping::none;
  if (wrapping == Wrapping::none && !S_ISFIFO(status.st_mode)) return nullptr;
  std::string version = fmt::format("{} {} {}", path, status.st_dev, status.st_ino);
  if (S_ISREG(status.st_mode))
    version += fmt::format(" {}.{} {}", status.st_ctim.tv_sec, status.st_ctim.tv_nsec, status.st_size);
  static InUse<Unpacked> in_use;
  return in_use.get(version, [&] { return unpack(path, status, wrapping); });
}

std::string Unpacked::shown(std::string text) const {
  for (const std::string& own : {top, scratch.path() + "/contents"}) {
    for (size_t at = 0; !own.empty() && (at = text.find(own, at)) != std::string::npos; at += name.size())
      text.replace(at, own.size(), name);
  }
  return text;
}

}  // namespace weft::archive
