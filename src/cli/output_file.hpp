#pragma once

#include <optional>
#include <string>

#include "base/descriptor.hpp"
#include "capture/scratch_folder.hpp"
#include "convert/file_writer.hpp"

namespace weft::cli {

/// A file that appears whole or not at all. "-" is the standard output. That, a pipe or a device is written
/// directly instead. Failures throw Error, or OutputClosed.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;

  /// Whether the path would be written directly.
  static bool is_stream(const std::string& path);

  bool is_terminal() const { return ::isatty(file_.get()) != 0; }
  /// A folder for temporary files as large as this one.
  const std::string& scratch_folder() const { return scratch_ ? scratch_->path() : folder_; }

  convert::FileWriter& writer() { return writer_; }
  /// Gives the file its name. An earlier one of that name is moved to `old_path`, or else replaced.
  void commit(const std::string& old_path = {});
  uint64_t size_bytes() const { return writer_.size_bytes(); }

 private:
  /// Makes the scratch folder, and returns the path for the file in it.
  std::string make_draft_path();

  std::string path_;
  std::string target_;  ///< The path with links followed; empty for a stream.
  std::string folder_;
  std::optional<capture::ScratchFolder> scratch_;  ///< Holds the file until commit(), unless it is nameless.
  Descriptor file_;
  convert::FileWriter writer_{file_, path_};
};

}  // namespace weft::cli
