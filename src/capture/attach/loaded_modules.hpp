#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

namespace weft::capture {

struct LoadedModule {
  std::string name;      ///< The file's path, as the process knows it.
  std::string readable;  ///< A path by which we can open it.
  uint64_t address;      ///< Where its first byte is mapped.
};

/// The files with code that a running process has mapped. Throws Error.
std::vector<LoadedModule> list_loaded_modules(pid_t pid);
/// Changes when that list does, and takes a third as long as looking at its files. Throws Error.
size_t hash_mapped_code(pid_t pid);

/// Reads what follows -p. Throws Error.
pid_t parse_pid(const std::string& text);

}  // namespace weft::capture
