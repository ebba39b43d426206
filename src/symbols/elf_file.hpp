#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"

struct Elf;

namespace weft::symbols {

/// An ELF file's headers and bytes. Addresses are the file's own, as objdump shows them: a process adds its
/// load bias. Views live as long as the file.
class ElfFile {
 public:
  struct Segment {
    uint32_t type;   ///< PT_LOAD and so on.
    uint32_t flags;  ///< PF_X and so on.
    uint64_t address;
    uint64_t offset;
    uint64_t file_size;
  };
  struct Section {
    uint64_t address;
    std::string_view bytes;
    bool is_compressed = false;
  };
  struct Note {
    std::string_view owner;
    uint32_t type;
    std::string_view bytes;
    uint64_t address;  ///< The address of the bytes, if they are loaded.
  };

  /// Null unless `path` is a regular file that can be read and is ELF.
  static std::unique_ptr<ElfFile> open(const std::string& path);
  /// For an image that has no file, such as the vDSO. Null unless it is ELF.
  static std::unique_ptr<ElfFile> from_bytes(std::string bytes);
  ElfFile(const ElfFile&) = delete;
  ~ElfFile();

  /// In lower-case hexadecimal; empty if it has none.
  const std::string& build_id() const { return build_id_; }
  /// Identifies this build: the build id, or if there is none, "t", the file's modification time and its
  /// size. The time alone will not do, as reproducible builds give all files the same.
  std::string identity() const;
  /// Traces of release 0.1 have no size in an identity.
  bool has_identity(const std::string& wanted) const;
  uint64_t entry_address() const;
  const std::vector<Segment>& segments() const { return segments_; }
  std::optional<Section> section(std::string_view name) const;
  std::vector<Note> notes() const;
  /// The whole file.
  std::string_view bytes() const;
  /// From an address to the end of its segment's bytes in the file; empty if it has none.
  std::string_view bytes_at(uint64_t address) const;
  uint16_t machine() const;
  size_t address_bytes() const;
  bool is_x86_64() const;

  std::optional<uint64_t> address_of_offset(uint64_t offset) const;
  std::optional<uint64_t> offset_of_address(uint64_t address) const;

  Elf* handle() const { return elf_; }
  /// -1 for an image.
  int descriptor() const { return descriptor_.get(); }

 private:
  ElfFile() = default;
  bool read_headers();

  Descriptor descriptor_;
  std::string image_;
  Elf* elf_ = nullptr;
  std::vector<Segment> segments_;
  std::string build_id_;
};

/// Two lower-case digits for each byte, as build ids are spelt.
std::string hexadecimal(std::string_view bytes);

}  // namespace weft::symbols
