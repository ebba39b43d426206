#include "reader/stacks/side_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "base/plain_text.hpp"
#include "formats/tracedat/tracedat.hpp"

namespace weft::reader {

SideFiles::SideFiles(const TraceInfo& trace, std::vector<std::string> symbol_folders)
    : folder_(trace.path + "/weft"), symbol_folders_(std::move(symbol_folders)) {
  if (trace.format.starts_with("trace.dat")) unread_ = tracedat::read_side_files(trace.path);
}

std::string SideFiles::read_more(const std::string& name) {
  if (auto held = unread_.extract(name)) return std::move(held.mapped());
  constexpr off_t max_bytes = off_t{1} << 30;
  const std::string path = folder_ + '/' + name;
  uint64_t& done = read_sizes_[name];
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > max_bytes ||
      static_cast<uint64_t>(status.st_size) <= done)
    return {};
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (::lseek(file.get(), static_cast<off_t>(done), SEEK_SET) < 0) return {};
  std::string text = read_all(file.get()).value_or("");
  text.resize(text.rfind('\n') + 1);
  done += text.size();
  return plain_text(std::move(text));
}

void SideFiles::refresh() {
  for (const std::string& name : list_folder(folder_ + "/mappings"))
    mappings_.add_lines(read_more("mappings/" + name));
  if (auto held = unread_.extract("mappings/all")) mappings_.add_lines(held.mapped());
  // The stacks that come from tracefs have their symbols with those of its messages.
  for (const char* name : {"stack_symbols", "kallsyms"}) {
    std::string symbols = read_more(name);
    if (!symbols.empty())
      kernel_parts_.push_back(std::make_unique<ftrace::KernelSymbols>(std::move(symbols)));
  }
}

const ftrace::KernelSymbols::Symbol* SideFiles::kernel_symbol(uint64_t address) const {
  const ftrace::KernelSymbols::Symbol* nearest = nullptr;
  for (const auto& part : kernel_parts_) {
    const auto* const symbol = part->find(address);
    if (symbol != nullptr && (nearest == nullptr || symbol->address > nearest->address)) nearest = symbol;
  }
  return nearest;
}

const symbols::JitMap::Symbol* SideFiles::jit_symbol(uint64_t pid, uint64_t address) {
  auto found = jit_maps_.find(pid);
  if (found == jit_maps_.end()) {
    const std::string name = fmt::format("perf-{}.map", pid);
    std::string text = unread_.contains(name) ? read_more(name) : symbols::read_jit_map(folder_ + '/' + name);
    // What this machine has in /tmp may be of any process that once had the id, so it is never looked at.
    for (const std::string& folder : symbol_folders_) {
      if (text.empty()) text = symbols::read_jit_map(fmt::format("{}/{}", folder, name));
    }
    found = jit_maps_.emplace(pid, symbols::JitMap(text)).first;
  }
  return found->second.at(address);
}

}  // namespace weft::reader
