#pragma once

// A trace that cannot be read where it is, as it is compressed, in an archive or in a pipe.

#include <memory>
#include <vector>

#include <weft/event.hpp>

#include "formats/archive/scratch.hpp"

namespace weft::archive {

/// The path that stands for the standard input.
constexpr std::string_view standard_input = "-";

/// Its plain files, in a scratch folder.
struct Unpacked {
  /// Null for a path that can be read as it is, or that cannot be read at all. Throws Error. Some commands
  /// open a trace twice, so the result is shared while it is in use, and the standard input's for good.
  static std::shared_ptr<const Unpacked> open(const std::string& path);

  /// Replaces the scratch paths in a message by ones that the user knows.
  std::string shown(std::string text) const;

  std::string name;  ///< As the user gave it.
  Scratch scratch;
  /// The one file, or else the folder that has them all.
  std::string top;
  std::vector<std::string> files;
  std::vector<Warning> warnings;
};

}  // namespace weft::archive
