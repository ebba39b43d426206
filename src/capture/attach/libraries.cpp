#include <algorithm>
#include <map>

#include "base/files.hpp"
#include "capture/attach/module_file.hpp"

namespace weft::capture {
namespace {

void add_parts(std::vector<std::string>& parts, std::string_view text, char separator) {
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = std::min(text.find(separator, begin), text.size());
    if (end > begin && text[begin] != '#') parts.emplace_back(text.substr(begin, end - begin));
  }
}

std::vector<std::string> system_folders() {
  std::vector<std::string> folders;
  const std::string settings = "/etc/ld.so.conf.d/";
  for (const std::string& name : list_folder(settings))
    add_parts(folders, read_file(settings + name).value_or(""), '\n');
  add_parts(folders, "/lib64:/usr/lib64:/lib:/usr/lib", ':');
  return folders;
}

std::vector<std::string> folders_for(const std::string& path, const ModuleFile& file) {
  std::vector<std::string> folders;
  if (const char* const variable = std::getenv("LD_LIBRARY_PATH")) add_parts(folders, variable, ':');
  add_parts(folders, file.library_path, ':');
  for (std::string& folder : folders) {
    for (const std::string_view origin : {"$ORIGIN", "${ORIGIN}"}) {
      if (folder.starts_with(origin)) folder.replace(0, origin.size(), path.substr(0, path.rfind('/')));
    }
  }
  std::ranges::move(system_folders(), std::back_inserter(folders));
  return folders;
}

/// Empty if there is no such file.
std::string find_library(const std::string& name, const std::vector<std::string>& folders, uint16_t machine) {
  if (name.find('/') != std::string::npos) return real_path(name).value_or("");
  for (std::string folder : folders) {
    std::string path = real_path(folder.append("/").append(name)).value_or("");
    const std::optional<ModuleFile> file = path.empty() ? std::nullopt : read_module_file(path);
    if (file && file->machine == machine) return path;
  }
  return {};
}

}  // namespace

std::vector<std::string> find_libraries_of(const std::string& path) {
  std::vector<std::string> found = {real_path(path).value_or("")};
  for (size_t index = 0; index < found.size(); ++index) {
    const std::optional<ModuleFile> file = read_module_file(found[index]);
    if (!file) continue;
    const std::vector<std::string> folders = folders_for(found[index], *file);
    for (const std::string& name : file->needed_libraries) {
      std::string library = find_library(name, folders, file->machine);
      if (!library.empty() && std::ranges::find(found, library) == found.end())
        found.push_back(std::move(library));
    }
  }
  found.erase(found.begin());
  return found;
}

std::map<std::string, std::string> find_installed_libraries(const std::string& name,
                                                            const std::string& program) {
  const std::string path = real_path(program).value_or(program);
  const std::optional<ModuleFile> file = read_module_file(path);
  if (!file) return {};
  const std::vector<std::string> folders = folders_for(path, *file);
  std::map<std::string, std::string> found;
  for (const std::string& folder : folders) {
    for (const std::string& entry : list_folder(folder)) {
      if (entry != name && !entry.starts_with(name + ".so")) continue;
      if (std::string library = find_library(entry, folders, file->machine); !library.empty())
        found.emplace(entry, std::move(library));
    }
  }
  return found;
}

}  // namespace weft::capture
