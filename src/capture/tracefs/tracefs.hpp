#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace weft::capture {

/// A folder of tracefs, reached through a descriptor since its mount may have no path. Paths are relative to
/// the folder. Where a call returns nothing or false, errno says why.
class TracefsFolder {
 public:
  TracefsFolder() = default;
  explicit TracefsFolder(Descriptor folder) : folder_(std::move(folder)) {}

  int descriptor() const { return folder_.get(); }
  Descriptor open(const std::string& path, int flags) const;
  bool has(const std::string& path) const;
  std::optional<std::string> read(const std::string& path) const;
  /// Replaces a setting, in one write.
  [[nodiscard]] bool write(const std::string& path, std::string_view text) const;
  /// The names of the folders in a folder.
  std::vector<std::string> subfolders(const std::string& path) const;

 private:
  Descriptor folder_;
};

struct Tracefs {
  TracefsFolder top;
  std::string mount_point;  ///< Empty for a mount of our own, which is attached nowhere.
};

/// Where tracefs, or a part of it, is mounted.
std::vector<std::string> tracefs_mount_points();

enum class TracefsUse { list, record };

/// Finds tracefs wherever it is mounted, or else mounts it where no other process can see it. Throws an Error
/// that says how to get the access that `use` needs.
Tracefs open_tracefs(TracefsUse use);

}  // namespace weft::capture
