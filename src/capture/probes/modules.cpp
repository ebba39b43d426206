#include "capture/probes/modules.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "capture/attach/loaded_modules.hpp"
#include "capture/attach/module_file.hpp"
#include "capture/launch.hpp"

namespace weft::capture {

symbols::Binary* ProbeModules::add(const std::string& readable, const std::string& name) {
  auto file = symbols::ElfFile::open(readable);
  if (!file) return nullptr;
  if (!file->is_x86_64())
    throw Error(ENOTSUP, fmt::format("cannot put probes in {}", name), "it is not x86-64 code");
  return owned_.emplace_back(std::make_unique<symbols::Binary>(std::move(file), name)).get();
}

void ProbeModules::add_program(const std::string& path) {
  symbols::Binary* const program = add(path, path);
  if (program == nullptr) return;
  searched_.push_back(program);
  for (const std::string& library : find_libraries_of(path)) {
    if (symbols::Binary* const binary = add(library, library)) searched_.push_back(binary);
  }
}

void ProbeModules::add_process(pid_t pid) {
  for (const LoadedModule& module : list_loaded_modules(pid)) {
    if (symbols::Binary* const binary = add(module.readable, module.name)) searched_.push_back(binary);
  }
}

symbols::Binary* ProbeModules::find(const std::string& name) {
  for (symbols::Binary* binary : searched_) {
    const std::string_view own = symbols::base_name(binary->path());
    const bool is_abbreviation = own.starts_with(name + '.') || own.starts_with(name + '-');
    if (binary->path() == name || own == name || is_abbreviation) return binary;
  }
  if (symbols::Binary* const binary = add(name, name)) return binary;
  if (const auto on_path = searched_.empty() ? find_program(name) : std::nullopt)
    return add(*on_path, *on_path);
  const std::vector<std::string> installed = find_installed_libraries(name);
  if (installed.size() > 1) {
    throw Error(EINVAL, fmt::format("cannot tell which library '{}' is", name),
                fmt::format("it could be {}", fmt::join(installed, "; ")), "give the file's path");
  }
  return installed.empty() ? nullptr : add(installed[0], installed[0]);
}

bool ProbeModules::may_leave_frames() const {
  return std::ranges::any_of(owned_, [](const auto& binary) {
    return std::ranges::any_of(binary->functions().all(), [](const symbols::Function& function) {
      return function.symbol == "_Unwind_RaiseException" || function.symbol == "swapcontext@plt" ||
             function.symbol == "runtime.morestack";
    });
  });
}

}  // namespace weft::capture
