#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

namespace weft::archive {

enum class Wrapping : uint8_t { none, gzip, other };

/// By the file's first bytes.
Wrapping wrapping_of(const std::string& path);

/// The entries of an archive, or the one of a file that is only compressed.
class Entries {
 public:
  struct Entry {
    enum Kind : uint8_t { file, folder, hard_link, other } kind = file;
    std::optional<std::string> name;  ///< As stored, so not to be trusted. A compressed file has none.
    std::string target;               ///< Of a hard link; likewise.
  };

  /// Throws Error if the file cannot be opened, or libarchive cannot be loaded.
  static std::unique_ptr<Entries> open(const std::string& path, Wrapping wrapping);
  virtual ~Entries() = default;

  /// Empty at the end, and where damage allows no more.
  virtual std::optional<Entry> next() = 0;
  /// More of the entry's bytes. Returns their count; 0 at their end, and at damage.
  virtual size_t read(std::span<char> to) = 0;

  std::string damage;  ///< The first that was met.
};

}  // namespace weft::archive
