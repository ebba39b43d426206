#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "symbols/code_file.hpp"

namespace weft::capture {

using symbols::CodeFile;

/// Executable memory in a process.
struct Mapping {
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t offset = 0;
  uint64_t since_ns = 0;
  std::string path;      ///< As the process knows it; "[vdso]"; or empty where there is no file.
  std::string identity;  ///< Empty while it is not known.
  uint64_t inode = 0;

  bool was_sought = false;
  std::shared_ptr<CodeFile> file;  ///< Null if it could not be opened.
  std::optional<uint64_t> bias;
  bool is_logged = false;

  /// Mappings of the files whose code this may be a copy of (see copied_code.hpp).
  std::shared_ptr<const std::vector<Mapping>> originals;
  /// Whether it is taken for such a copy, although its bytes could not be compared.
  bool is_assumed_copy = false;

  bool holds(uint64_t address) const { return address - begin < end - begin; }
};

/// Finds the file behind a mapping, through mount namespaces and after deletion, and shares it.
class CodeFiles {
 public:
  /// Fills in the mapping's file, identity and bias, as far as it can.
  void seek(uint32_t pid, Mapping& mapping);

 private:
  std::unordered_map<std::string, std::shared_ptr<CodeFile>> by_identity_;
  size_t tidy_at_ = 128;
};

/// The executable mappings that a process has now; none if it has gone or we may not read it.
std::vector<Mapping> read_mappings(uint32_t pid);

/// What Mapping::path holds for the kernel's name of a mapping.
std::string mapping_path(std::string_view name);

}  // namespace weft::capture
