#pragma once

#include <string>
#include <thread>

#include "base/descriptor.hpp"

namespace weft::capture {

/// The folder for a new trace. It is made under another name, so that a recording which never starts leaves
/// everything as it was. Failures throw Error.
class TraceFolder {
 public:
  /// Checks that `path` and `path.old` are each absent or a trace. The folder is private to its owner, who
  /// under sudo is the calling user.
  explicit TraceFolder(std::string path);
  TraceFolder(const TraceFolder&) = delete;
  /// Removes the folder unless it was committed.
  ~TraceFolder();

  const std::string& path() const { return path_; }
  const Descriptor& descriptor() const { return folder_; }

  /// Moves an earlier trace to `path.old`, in place of the one before it, and this folder to `path`.
  void commit();
  /// Says that nothing more will be written.
  void unlock() const;

 private:
  std::string path_;
  std::string draft_path_;
  Descriptor folder_;  ///< Locked, which tells other recorders that it is in use.
  bool is_committed_ = false;
  std::jthread remover_;
};

}  // namespace weft::capture
