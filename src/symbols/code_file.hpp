#pragma once

#include <memory>
#include <string>
#include <vector>

#include "symbols/elf_file.hpp"
#include "symbols/other_tables.hpp"
#include "unwind/x86/tables.hpp"

namespace weft::symbols {

/// A program or library with its unwind tables, held open so that it outlives its processes and its name.
class CodeFile {
 public:
  /// `path` is where a process has it, beside which its debug file may be.
  CodeFile(const ElfFile& file, std::string path);

  /// As ElfFile::identity.
  const std::string& identity() const { return identity_; }
  /// Differs from that of every other file, in bits that no address in a file has.
  uint64_t salt() const { return salt_; }

  /// The load bias: subtract it from an address in this mapping to get the address in the file.
  std::optional<uint64_t> bias_of(uint64_t begin, uint64_t end, uint64_t offset) const;
  const std::vector<ElfFile::Segment>& segments() const { return segments_; }
  /// Whether it is a program, which unlike a library is never unloaded.
  bool is_program() const;
  unwind::Rule rule_at(uint64_t address);
  /// Null for the vDSO, and if the file has been written over.
  std::unique_ptr<ElfFile> reopen() const;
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
  std::vector<ElfFile::Segment> segments_;
  Extent header_extent_, frames_extent_;

  bool has_tables_ = false;
  std::string header_bytes_, frames_bytes_;
  unwind::Tables tables_;
  /// Each function's address and entry, where the linker wrote no header.
  std::vector<std::pair<uint64_t, uint64_t>> index_;
  std::optional<OtherTables> other_tables_;  ///< Read when .eh_frame first lacks an address.
};

/// The vDSO of this kernel's 64-bit processes. Null if there is none.
std::unique_ptr<ElfFile> open_vdso();

}  // namespace weft::symbols
