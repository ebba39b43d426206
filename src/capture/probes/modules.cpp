#include "capture/probes/modules.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/files.hpp"
#include "capture/attach/module_file.hpp"
#include "capture/launch.hpp"
#include "capture/probes/load_order.hpp"
#include "capture/probes/loader.hpp"

namespace weft::capture {

symbols::Binary* ProbeModules::add(const std::string& readable, const std::string& name) {
  auto file = symbols::ElfFile::open(readable);
  if (!file) return nullptr;
  if (!file->is_x86_64())
    throw Error(ENOTSUP, fmt::format("cannot put probes in {}", name), "it is not x86-64 code");
  struct stat status{};
  ::fstat(file->descriptor(), &status);
  std::unique_ptr<symbols::Binary>& binary = owned_[{status.st_dev, status.st_ino}];
  if (!binary) binary = std::make_unique<symbols::Binary>(std::move(file), name);
  return binary.get();
}

void ProbeModules::add_program(const std::string& path) {
  symbols::Binary* const program = add(path, path);
  if (program == nullptr) return;
  searched_.push_back(program);
  for (const ResolvedLibrary& library : resolve_libraries(path)) {
    if (symbols::Binary* const binary = add(library.path, library.path)) searched_.push_back(binary);
    program_with_loader_ = path;
  }
}

void ProbeModules::add_process(pid_t pid) {
  std::vector<symbols::Binary*>* own = nullptr;
  for (const LoadedModule& module : list_modules_in_load_order(pid)) {
    symbols::Binary* const binary = add(module.readable, module.name);
    if (binary == nullptr) continue;
    if (own == nullptr) {
      const auto same =
          std::ranges::find(running_programs_, binary, [](const auto& files) { return files[0]; });
      own = same != running_programs_.end() ? &*same : &running_programs_.emplace_back();
    }
    for (std::vector<symbols::Binary*>* files : {own, &searched_}) {
      if (std::ranges::count(*files, binary) == 0) files->push_back(binary);
    }
  }
}

symbols::Binary* ProbeModules::find(const std::string& name) {
  const auto fits = [&](std::string_view own) {
    return own == name || own.starts_with(name + '.') || own.starts_with(name + '-');
  };
  for (symbols::Binary* binary : searched_) {
    if (binary->path() == name || fits(symbols::base_name(binary->path())) || fits(soname_of(binary->file())))
      return binary;
  }
  if (symbols::Binary* const binary = add(name, name)) return binary;
  if (const auto on_path = searched_.empty() ? find_program(name) : std::nullopt)
    return add(*on_path, *on_path);
  std::vector<std::string> installed;
  for (auto [version, path] : find_installed_libraries(name, program_with_loader_)) {
    // The loader may prefer a build for this processor.
    for (const ResolvedLibrary& library : resolve_libraries(program_with_loader_, version)) {
      if (library.name == version) path = library.path;
    }
    if (std::ranges::count(installed, path) == 0) installed.push_back(path);
  }
  if (installed.size() > 1) {
    throw Error(EINVAL, fmt::format("cannot tell which library '{}' is", name),
                fmt::format("it could be {}", fmt::join(installed, "; ")), "give the file's path");
  }
  return installed.empty() ? nullptr : add(installed[0], installed[0]);
}

}  // namespace weft::capture
