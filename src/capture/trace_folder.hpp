#pragma once

#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "capture/scratch_folder.hpp"

namespace weft::capture {

/// The folder for a new trace. It is made under another name, so that a recording which never starts leaves
/// everything as it was. Failures throw Error.
class TraceFolder {
 public:
  enum Policy : uint8_t { takes_trace_only, takes_empty_folder };

  /// Checks that `path` and `path.old` are each absent or a trace. The folder is private to its owner, who
  /// under sudo is the calling user.
  explicit TraceFolder(std::string path, Policy policy = takes_trace_only);
  TraceFolder(const TraceFolder&) = delete;
  /// Unless it was committed, removes the folder and puts the earlier traces back.
  ~TraceFolder();

  const std::string& path() const { return path_; }
  const Descriptor& descriptor() const { return folder_; }

  /// Moves an earlier trace to `path.old`, in place of the one before it, and this folder to `path`.
  void put_in_place();
  /// Makes put_in_place() final.
  void commit();
  /// Waits until the trace that was at `path.old` has been removed. False if there was none.
  bool await_removal();
  /// Lets other recorders replace the trace.
  void unlock() const;

 private:
  bool is_vacant() const;
  void move(const std::string& from, const std::string& to);

  std::string path_;
  Policy policy_;
  /// Holds the folder until it is in place, and the trace that was at `path.old` until that is removed.
  std::optional<ScratchFolder> scratch_;
  std::vector<std::pair<std::string, std::string>> moves_;
  Descriptor folder_;  ///< Locked, which tells other recorders that it is in use.
  bool is_committed_ = false;
  bool has_trace_to_remove_ = false;
  std::jthread remover_;
};

}  // namespace weft::capture
