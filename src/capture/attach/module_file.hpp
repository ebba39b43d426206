#pragma once

// The descriptions of tracepoints in an executable or a shared library. They survive stripping.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "capture/probes/usdt.hpp"
#include "capture/ring/tracepoint.hpp"

namespace weft::capture {

struct SiteInFile {
  uint64_t address;
  Tracepoint tracepoint;
};

/// Where a module keeps the tracepoints that it defines at run time; see wire/definitions.hpp.
struct DefinitionsInFile {
  uint64_t recorders_address;
  uint64_t address;
};

/// Addresses are as linked.
struct ModuleFile {
  /// The runtime's layout version; 0 if the module has no runtime. With another version than ours there are
  /// no sites.
  uint32_t layout_version = 0;
  uint64_t control_address = 0;
  uint64_t base_address = 0;  ///< Where the file's first byte would be.
  /// The body of the runtime's note, by which the module is recognised in a process's memory.
  std::string note;
  uint64_t note_address = 0;
  std::vector<SiteInFile> sites;
  std::optional<DefinitionsInFile> definitions;
  std::vector<UsdtSite> usdt_probes;
  std::vector<std::string> needed_libraries;
  std::string library_path;  ///< DT_RUNPATH or DT_RPATH.
  uint16_t machine = 0;
};

/// Nothing if it is not an ELF file. Throws Error if it cannot be read, or its sites are malformed.
std::optional<ModuleFile> read_module_file(const std::string& path);

/// The libraries that the dynamic loader would load with a program, found without running anything.
std::vector<std::string> find_libraries_of(const std::string& path);

/// The library called `name` in the folders where `program` looks for them, or each version of it if the name
/// stops short of ".so". Each one's path is given under its name.
std::map<std::string, std::string> find_installed_libraries(const std::string& name,
                                                            const std::string& program);

}  // namespace weft::capture
