#include "formats/archive/entries.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <utility>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace weft::archive {
namespace {

constexpr size_t input_block_bytes = 128 * 1024;

/// Linking it would load libxml2 and ICU too, which makes every command take half as long again to start.
void* libarchive() {
  static void* const library = ::dlopen("libarchive.so.13", RTLD_NOW);
  if (library != nullptr) return library;
  throw Error(ENOENT, "cannot unpack the trace", "libarchive.so.13 cannot be loaded",
              "install it (libarchive13 on Debian), or unpack the trace yourself");
}

#define WEFT_LIBARCHIVE(name)                                                                       \
  [] {                                                                                              \
    static const auto function = reinterpret_cast<decltype(&(name))>(::dlsym(libarchive(), #name)); \
    return function;                                                                                \
  }()

/// libarchive does not check gzip's checksum, and drops the last block of a file that is cut.
class GzipEntry final : public Entries {
 public:
  explicit GzipEntry(Descriptor file) : file_(::gzdopen(file.get(), "rb"), ::gzclose) {
    if (!file_) throw std::bad_alloc();
    file.release();
    ::gzbuffer(file_.get(), input_block_bytes);
  }

  std::optional<Entry> next() override {
    return std::exchange(is_taken_, true) ? std::nullopt : std::optional(Entry());
  }

  size_t read(std::span<char> to) override {
    const int count = ::gzread(file_.get(), to.data(), static_cast<unsigned>(to.size()));
    int code = Z_OK;
    ::gzerror(file_.get(), &code);
    if (code != Z_OK) damage = code == Z_BUF_ERROR ? "it ends too soon" : "its compressed data is wrong";
    return std::max(count, 0);
  }

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  bool is_taken_ = false;
};

class LibarchiveEntries final : public Entries {
 public:
  explicit LibarchiveEntries(Descriptor file)
      : file_(std::move(file)),
        archive_(WEFT_LIBARCHIVE(archive_read_new)(), WEFT_LIBARCHIVE(archive_read_free)) {
    if (!archive_) throw std::bad_alloc();
    // Naming each one keeps out the parsers of formats that nobody sends traces in.
    for (const auto support :
         {WEFT_LIBARCHIVE(archive_read_support_filter_xz), WEFT_LIBARCHIVE(archive_read_support_filter_zstd),
          WEFT_LIBARCHIVE(archive_read_support_filter_bzip2),
          WEFT_LIBARCHIVE(archive_read_support_filter_lz4), WEFT_LIBARCHIVE(archive_read_support_format_tar),
          WEFT_LIBARCHIVE(archive_read_support_format_zip), WEFT_LIBARCHIVE(archive_read_support_format_raw)})
      support(archive_.get());
    is_over_ =
        WEFT_LIBARCHIVE(archive_read_open_fd)(archive_.get(), file_.get(), input_block_bytes) != ARCHIVE_OK;
    if (is_over_) note_damage();
  }

  std::optional<Entry> next() override {
    if (is_over_) return {};
    // libarchive drops a name that the locale cannot spell, and a program's is "C" unless it sets another.
    static const locale_t unicode = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    const locale_t previous = ::uselocale(unicode);
    archive_entry* stored = nullptr;
    const int status = WEFT_LIBARCHIVE(archive_read_next_header)(archive_.get(), &stored);
    is_over_ = status == ARCHIVE_EOF || status == ARCHIVE_RETRY || status < ARCHIVE_WARN;
    if (status == ARCHIVE_RETRY || status < ARCHIVE_WARN) note_damage();
    const char* const name = is_over_ ? nullptr : WEFT_LIBARCHIVE(archive_entry_pathname)(stored);
    const char* const target = is_over_ ? nullptr : WEFT_LIBARCHIVE(archive_entry_hardlink)(stored);
    ::uselocale(previous);
    if (is_over_) return {};
    if (WEFT_LIBARCHIVE(archive_format)(archive_.get()) == ARCHIVE_FORMAT_RAW) return Entry();
    const mode_t type = WEFT_LIBARCHIVE(archive_entry_filetype)(stored);
    return Entry{target != nullptr ? Entry::hard_link
                 : S_ISREG(type)   ? Entry::file
                 : S_ISDIR(type)   ? Entry::folder
                                   : Entry::other,
                 name != nullptr ? name : "", target != nullptr ? target : ""};
  }

  size_t read(std::span<char> to) override {
    const la_ssize_t count = WEFT_LIBARCHIVE(archive_read_data)(archive_.get(), to.data(), to.size());
    if (count < 0) note_damage();
    return std::max<la_ssize_t>(count, 0);
  }

 private:
  void note_damage() {
    const char* const message = WEFT_LIBARCHIVE(archive_error_string)(archive_.get());
    if (damage.empty()) damage = message != nullptr ? trim(message) : "it cannot be read to its end";
  }

  Descriptor file_;
  std::unique_ptr<::archive, int (*)(::archive*)> archive_;
  bool is_over_ = false;
};

#undef WEFT_LIBARCHIVE

}  // namespace

Wrapping wrapping_of(const std::string& path) {
  constexpr size_t tar_mark_offset = 257;
  std::array<char, tar_mark_offset + 5> bytes{};
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (::pread(file.get(), bytes.data(), bytes.size(), 0) <= 0) return Wrapping::none;
  const std::string_view start(bytes.data(), bytes.size());
  if (start.starts_with("\x1f\x8b\x08")) return Wrapping::gzip;
  // zstd, as pzstd starts it too; xz, bzip2, lz4 and zip.
  for (const std::string_view mark :
       {"\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18", "\3757zXZ", "BZh", "\x04\x22\x4d\x18", "PK\3\4"}) {
    if (start.starts_with(mark)) return Wrapping::other;
  }
  // A text can have these letters there too, but not the NUL that ends the link's name before them.
  return start.ends_with("ustar") && start[tar_mark_offset - 1] == '\0' ? Wrapping::other : Wrapping::none;
}

std::unique_ptr<Entries> Entries::open(const std::string& path, Wrapping wrapping) {
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) {
    const int code = errno;
    throw errno_error(code, fmt::format("cannot open '{}'", path));
  }
  if (wrapping == Wrapping::gzip) return std::make_unique<GzipEntry>(std::move(file));
  return std::make_unique<LibarchiveEntries>(std::move(file));
}

}  // namespace weft::archive
