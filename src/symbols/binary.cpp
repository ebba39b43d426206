#include "symbols/binary.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include "base/bytes.hpp"
#include "symbols/code_file.hpp"
#include "symbols/compressed_sections.hpp"
#include "symbols/debuginfod.hpp"
#include "symbols/demangle.hpp"
#include "symbols/perf_cache.hpp"

namespace weft::symbols {
namespace {

constexpr std::string_view system_debug_folder = "/usr/lib/debug";

std::string path_by_id(std::string_view folder, std::string_view build_id) {
  return fmt::format("{}/.build-id/{}/{}", folder, build_id.substr(0, 2), build_id.substr(2));
}

std::vector<std::string> debug_candidates(std::string_view path, std::string_view build_id,
                                          std::string_view link, std::vector<std::string> folders) {
  const std::string_view home = path.substr(0, path.size() - base_name(path).size());
  std::vector<std::string> paths;
  folders.emplace_back(system_debug_folder);
  for (const std::string& folder : folders) {
    if (build_id.size() > 2) {
      paths.push_back(path_by_id(folder, build_id) + ".debug");
      paths.push_back(path_by_id(folder, build_id) + "/debug");
      paths.push_back(fmt::format("{}/{}.debug", folder, base_name(path)));
      paths.push_back(fmt::format("{}/{}", folder, base_name(path)));
    }
    if (link.empty()) continue;
    paths.push_back(fmt::format("{}/{}", folder, link));
    paths.push_back(fmt::format("{}/{}{}", folder, home, link));
  }
  if (!link.empty()) {
    paths.push_back(fmt::format("{}{}", home, link));
    paths.push_back(fmt::format("{}.debug/{}", home, link));
  }
  return paths;
}

/// A debug link ends in the checksum of the file that it names.
bool has_checksum(const ElfFile& file, std::string_view link_section) {
  const std::string_view bytes = file.bytes();
  return link_section.size() >= 4 && crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) ==
                                         load<uint32_t>(link_section.data() + link_section.size() - 4);
}

}  // namespace

Binary::Binary(std::unique_ptr<ElfFile> file, std::string path, std::vector<std::string> folders)
    : file_(std::move(file)), path_(std::move(path)), folders_(std::move(folders)) {}

std::unique_ptr<Binary> Binary::open(const std::string& path, const std::vector<std::string>& folders) {
  auto file = ElfFile::open(path);
  return file ? std::make_unique<Binary>(std::move(file), path, folders) : nullptr;
}

std::unique_ptr<Binary> Binary::find(const std::string& path, const std::string& build_id,
                                     const std::vector<std::string>& folders) {
  if (auto own = path == "[vdso]" ? open_vdso() : nullptr; own && own->build_id() == build_id)
    return std::make_unique<Binary>(std::move(own), path, folders);
  std::vector<std::string> paths;
  const auto add_by_id = [&](std::string_view folder) {
    // In perf's cache the entry is a folder.
    for (const char* name : {"", "/elf", "/vdso"}) {
      if (build_id.size() > 2) paths.push_back(path_by_id(folder, build_id) + name);
    }
  };
  for (const std::string& folder : folders) {
    add_by_id(folder);
    paths.push_back(fmt::format("{}/{}", folder, path));
    paths.push_back(fmt::format("{}/{}", folder, base_name(path)));
  }
  paths.push_back(path);
  add_by_id(perf_cache_folder());
  std::ranges::move(debug_candidates(path, build_id, {}, folders), std::back_inserter(paths));
  for (const std::string& candidate : paths) {
    auto binary = open(candidate, folders);
    if (binary && (build_id.empty() || binary->file().has_identity(build_id))) return binary;
  }
  return nullptr;
}

std::unique_ptr<Binary> Binary::find_by_name(const std::string& path,
                                             const std::vector<std::string>& folders) {
  for (const std::string& folder : folders) {
    for (const std::string_view name : {std::string_view(path), base_name(path)}) {
      if (auto binary = open(fmt::format("{}/{}", folder, name), folders)) return binary;
    }
  }
  return nullptr;
}

const ElfFile* Binary::debug_file() {
  if (!debug_file_) debug_file_ = file_->section(".debug_info") ? nullptr : find_debug_file();
  return debug_file_->get();
}

/// One with DWARF is preferred to one with symbols alone.
std::unique_ptr<ElfFile> Binary::find_debug_file() {
  const std::string_view link = file_->section(".gnu_debuglink").value_or(ElfFile::Section{}).bytes;
  const std::string& build_id = file_->build_id();
  std::unique_ptr<ElfFile> with_symbols;
  for (const std::string& path :
       debug_candidates(path_, build_id, link.substr(0, link.find('\0')), folders_)) {
    auto file = ElfFile::open(path);
    if (!file || !(build_id.empty() ? has_checksum(*file, link) : file->build_id() == build_id)) continue;
    if (file->section(".debug_info")) return file;
    if (!with_symbols && file->section(".symtab")) with_symbols = std::move(file);
  }
  if (auto file = may_download_ ? download_debug_file(build_id, warnings_) : nullptr) return file;
  if (with_symbols || !file_->section(".gnu_debugdata")) return with_symbols;
  auto embedded = open_embedded_symbols(*file_);
  if (!embedded) {
    warnings_.emplace_back(
        "its compressed symbols (.gnu_debugdata) are damaged, so only exported functions have names; install "
        "its debug package");
  }
  return embedded;
}

std::unique_ptr<ElfFile> Binary::find_package() const {
  for (const std::string& folder : folders_) {
    if (auto file = ElfFile::open(fmt::format("{}/{}.dwp", folder, base_name(path_)))) return file;
  }
  if (auto file = ElfFile::open(path_ + ".dwp")) return file;
  return ElfFile::open(fmt::format("{}/{}.dwp", system_debug_folder, path_));
}

std::unique_ptr<ElfFile> Binary::find_shared_file(const std::string& build_id) {
  for (const std::string& folder : folders_) {
    auto file = ElfFile::open(path_by_id(folder, build_id) + ".debug");
    if (file && file->build_id() == build_id) return file;
  }
  return may_download_ ? download_debug_file(build_id, warnings_) : nullptr;
}

const GoTable* Binary::go_table() {
  if (!go_table_) go_table_.emplace(GoTable::find(*file_));
  return go_table_->has_value() ? &**go_table_ : nullptr;
}

const FunctionTable& Binary::functions() {
  if (!functions_) functions_.emplace(*file_, debug_file(), go_table());
  return *functions_;
}

const VariableTable& Binary::variables() {
  if (!variables_) variables_.emplace(*file_, debug_file());
  return *variables_;
}

DebugInfo* Binary::debug_info() {
  if (debug_info_) return debug_info_->get();
  debug_info_ = DebugInfo::open(
      debug_file() != nullptr ? *debug_file() : *file_,
      {.open_package = [this] { return find_package(); },
       .open_shared = [this](const std::string& build_id) { return find_shared_file(build_id); }},
      warnings_);
  return debug_info_->get();
}

const std::string& Binary::name_of(const Function& function) {
  const auto [place, is_new] = names_.try_emplace(&function);
  if (is_new) place->second = demangle(function.symbol);
  return place->second;
}

std::vector<SourceFrame> Binary::source_at(uint64_t address) {
  if (const GoTable* const table = go_table()) {
    if (std::vector<SourceFrame> frames = table->source_at(address); !frames.empty()) return frames;
  }
  DebugInfo* const info = debug_info();
  return info == nullptr ? std::vector<SourceFrame>{} : info->source_at(address);
}

std::vector<InlinedCopy> Binary::inlined_copies(const std::function<bool(std::string_view)>& is_wanted) {
  if (DebugInfo* const info = debug_info()) return info->inlined_copies(is_wanted);
  return go_table() != nullptr ? go_table()->inlined_copies(is_wanted) : std::vector<InlinedCopy>();
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace weft::symbols
