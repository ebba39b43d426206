#pragma once

#include <optional>
#include <string>

#include "base/descriptor.hpp"
#include "capture/scratch_folder.hpp"
#include "convert/file_writer.hpp"

namespace weft::cli {

/// A file that appears whole or not at all. "-" is the standard output, which like a pipe or a device is
/// written to as it is. Failures throw Error, or OutputClosed.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;

  /// Whether the path is written to as it is.
  static bool is_stream(const std::string& path);

  bool is_terminal() const { return ::isatty(file_.get()) != 0; }
  /// Where there is room for files of this one's size.
  const std::string& scratch_folder() const { return scratch_ ? scratch_->path() : folder_; }

  convert::FileWriter& writer() { return writer_; }
  /// Gives the file its name. An earlier one of that name is moved to `old_path`, or else replaced.
  void commit(const std::string& old_path = {});
  uint64_t size_bytes() const { return writer_.size_bytes(); }

 private:
  /// Makes the scratch folder, and returns the path for the file in it.
  std::string make_draft_path();

  std::string path_;
  std::string target_;  ///< With links followed; empty unless the file is to be named.
  std::string folder_;
  std::optional<capture::ScratchFolder> scratch_;  ///< Holds the file, unless that has no name at all.
  Descriptor file_;
  convert::FileWriter writer_{file_, path_};
};

}  // namespace weft::cli
