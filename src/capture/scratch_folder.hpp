#pragma once

#include <string>

#include "base/descriptor.hpp"

namespace weft::capture {

/// Under sudo, makes a new file or folder the calling user's.
void give_to_sudo_caller(const Descriptor& file);

/// A hidden folder for output that is not ready to have its name. The destructor removes it with its
/// contents. A lock in it distinguishes the folder of a running weft from one that a killed weft has left.
class ScratchFolder {
 public:
  /// Makes one in `parent`. If that fails, the object is false and errno says why.
  explicit ScratchFolder(const std::string& parent);
  ScratchFolder(ScratchFolder&&) = default;
  ~ScratchFolder();

  explicit operator bool() const { return static_cast<bool>(lock_); }
  const std::string& path() const { return path_; }

  /// Removes the scratch folders in `parent` that this user's killed runs have left.
  static void remove_abandoned(const std::string& parent);

 private:
  std::string path_;
  Descriptor lock_;
};

}  // namespace weft::capture
