#pragma once

#include <unordered_map>
#include <utility>

#include "symbols/debug_info.hpp"
#include "symbols/function_table.hpp"

namespace weft::symbols {

/// A program or library, with its debug file if it has one. Addresses are the file's own (see ElfFile).
/// Tables are read on first use, so it is not thread-safe. What it returns lives as long as it does.
class Binary {
 public:
  /// Debug files are looked for in `folders` and then in /usr/lib/debug: by build id and by debug link.
  Binary(std::unique_ptr<ElfFile> file, std::string path, std::vector<std::string> folders = {});

  /// Null unless `path` is an ELF file that can be read.
  static std::unique_ptr<Binary> open(const std::string& path, const std::vector<std::string>& folders = {});

  /// Finds the file that was at `path` and had `build_id`, there, in `folders` or in perf's cache; failing
  /// that, its debug file alone. Null if every candidate has another id. The id may be any ElfFile::identity,
  /// and an empty one matches any file.
  static std::unique_ptr<Binary> find(const std::string& path, const std::string& build_id,
                                      const std::vector<std::string>& folders = {});

  /// For a file whose build is not known: the one at that path below one of `folders`, or of that name in it.
  static std::unique_ptr<Binary> find_by_name(const std::string& path,
                                              const std::vector<std::string>& folders);

  /// Lets debuginfod be asked for a debug file that is not on this machine. Call it before reading any table.
  void allow_downloads() { may_download_ = true; }
  /// What has kept debug information from being read since the last call. Each is a sentence about "it".
  std::vector<std::string> take_warnings() { return std::exchange(warnings_, {}); }

  const std::string& path() const { return path_; }
  const ElfFile& file() const { return *file_; }
  const FunctionTable& functions();
  const VariableTable& variables();
  /// Null without DWARF.
  DebugInfo* debug_info();
  /// Null without Go code.
  const GoTable* go_table();
  /// Null if the file has DWARF of its own, or no debug file is found.
  const ElfFile* debug_file();

  /// Null between functions. Subtract one from a return address first, since a call can be its function's
  /// last instruction.
  const Function* function_at(uint64_t address) { return functions().at(address); }
  /// Demangled.
  const std::string& name_of(const Function& function);
  /// As DebugInfo::source_at.
  std::vector<SourceFrame> source_at(uint64_t address);
  /// As DebugInfo::inlined_copies.
  std::vector<InlinedCopy> inlined_copies(const std::function<bool(std::string_view)>& is_wanted);

 private:
  std::unique_ptr<ElfFile> find_debug_file();
  std::unique_ptr<ElfFile> find_package() const;
  std::unique_ptr<ElfFile> find_shared_file(const std::string& build_id);

  std::unique_ptr<ElfFile> file_;
  std::string path_;
  std::vector<std::string> folders_;
  bool may_download_ = false;
  std::vector<std::string> warnings_;
  std::optional<std::unique_ptr<ElfFile>> debug_file_;
  std::optional<std::optional<GoTable>> go_table_;
  std::optional<FunctionTable> functions_;
  std::optional<VariableTable> variables_;
  std::optional<std::unique_ptr<DebugInfo>> debug_info_;
  std::unordered_map<const Function*, std::string> names_;
};

/// What follows the last slash.
std::string_view base_name(std::string_view path);

}  // namespace weft::symbols
