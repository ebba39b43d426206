#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "capture/stacks/other_tables.hpp"
#include "symbols/elf_file.hpp"
#include "unwind/x86/tables.hpp"

namespace weft::capture {

/// A program or library that recorded processes run, held open so that it outlives them and its name.
class CodeFile {
 public:
  /// `path` is where a process has it, beside which its debug file may be.
  CodeFile(const symbols::ElfFile& file, std::string path);

  /// As ElfFile::identity.
  const std::string& identity() const { return identity_; }
  /// Differs from that of every other file, in bits that no address in a file has.
  uint64_t salt() const { return salt_; }

  /// The load bias: subtract it from an address in this mapping to get the address in the file.
  std::optional<uint64_t> bias_of(uint64_t begin, uint64_t end, uint64_t offset) const;
  const std::vector<symbols::ElfFile::Segment>& segments() const { return segments_; }
  /// Whether it is a program, which unlike a library is never unloaded.
  bool is_program() const;
  unwind::Rule rule_at(uint64_t address);
  /// Null for the vDSO, and if the file has been written over.
  std::unique_ptr<symbols::ElfFile> reopen() const;
  /// Empty if the file has more than `max_bytes`, or has been written over.
  std::string read_whole(uint64_t max_bytes) const;
  /// Empty unless the file has all of them.
  std::string read_bytes(uint64_t offset, uint64_t size) const {
    return read({.offset = offset, .size = size});
  }

 private:
  struct Extent {
    uint64_t address = 0;
    uint64_t offset = 0;
    uint64_t size = 0;
  };

  std::string read(const Extent& extent) const;
  void load_tables();

  std::string path_;
  std::string identity_;
  uint64_t salt_;
  Descriptor descriptor_;
  std::string image_;  ///< In place of the descriptor, for the vDSO.
  uint64_t size_;
  uint64_t entry_address_;
  std::vector<symbols::ElfFile::Segment> segments_;
  Extent header_extent_, frames_extent_;

  bool has_tables_ = false;
  std::string header_bytes_, frames_bytes_;
  unwind::Tables tables_;
  /// Each function's address and entry, where the linker wrote no header.
  std::vector<std::pair<uint64_t, uint64_t>> index_;
  std::optional<OtherTables> other_tables_;  ///< Read when .eh_frame first lacks an address.
};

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
