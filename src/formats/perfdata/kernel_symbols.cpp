// A perf.data has no symbols of the kernel. It has the kernel's build id, and where it and each module lay.

#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "formats/ftrace/kallsyms_file.hpp"
#include "formats/perfdata/code.hpp"
#include "symbols/binary.hpp"
#include "symbols/perf_cache.hpp"

namespace weft::perfdata {
namespace {

/// As the kernel spells it: "snd_hda" for "/lib/modules/6.1/snd-hda.ko.xz" or "[snd_hda]".
std::string module_name(std::string_view path) {
  std::string name(symbols::base_name(path));
  std::erase_if(name, [](char letter) { return letter == '[' || letter == ']' || letter == '\n'; });
  std::ranges::replace(name, '-', '_');
  return name.substr(0, name.find(".ko"));
}

bool is_running_kernel(const std::string& build_id) {
  return symbols::hexadecimal(read_file("/sys/kernel/notes").value_or("")).find(build_id) !=
         std::string::npos;
}

class TableFitter {
 public:
  explicit TableFitter(const Processes& processes) {
    for (const MappedCode& code : processes.kernel_mappings) {
      if (code.file->name.starts_with(kernel_name)) {
        kernel = &code;
      } else {
        modules_.emplace(module_name(code.file->name), &code);
      }
    }
  }

  /// Moves the symbols to where the recorded boot had the kernel. Empty if the table does not show how far.
  std::string fit(std::string_view table) const {
    uint64_t shift = 0;
    if (kernel != nullptr && kernel->offset != 0) {
      const std::string_view known = std::string_view(kernel->file->name).substr(kernel_name.size());
      const size_t place = table.find(fmt::format(" {}\n", known));
      if (place == std::string_view::npos) return {};
      const uint64_t address = leading_number(table.substr(table.rfind('\n', place) + 1), 16).value_or(0);
      if (address == 0) return {};
      shift = kernel->offset - address;
    }
    std::string fitted;
    while (!table.empty()) {
      const std::string_view line = take_until(table, '\n');
      const size_t bracket = line.find("\t[");
      if (bracket == std::string_view::npos && shift == 0) {
        fitted.append(line) += '\n';
        continue;
      }
      std::string_view rest = line;
      const uint64_t address = leading_number(take_until(rest, ' '), 16).value_or(0);
      if (bracket == std::string_view::npos) {
        fitted += fmt::format("{:x} {}\n", address + shift, rest);
      } else if (shift == 0 && is_in_place(module_name(line.substr(bracket + 1)), address)) {
        fitted.append(line) += '\n';
      }
    }
    return fitted;
  }

  /// A symbol reaches to the next. These keep one from reaching into a module whose own are not known.
  std::string module_bounds() const {
    std::string lines;
    for (const auto& [name, code] : modules_)
      lines += fmt::format("{:x} t [{}]\t[{}]\n", code->begin - 1, name, name);
    return lines;
  }

  const MappedCode* kernel = nullptr;

 private:
  bool is_in_place(const std::string& module, uint64_t address) const {
    const auto found = modules_.find(module);
    return found != modules_.end() && address >= found->second->begin && address < found->second->end;
  }

  std::map<std::string, const MappedCode*> modules_;
};

std::string find_table(const Recording& recording, const TableFitter& fitter) {
  std::string build_id = fitter.kernel != nullptr ? fitter.kernel->file->build_id : "";
  const auto& build_ids = recording.description.build_ids;
  if (const auto found = build_ids.find(kernel_name); found != build_ids.end()) build_id = found->second;
  std::string table;
  const auto fits = [&](const std::string& text) { return !(table = fitter.fit(text)).empty(); };
  // These can be of another boot, which only the kernel's address would show.
  const bool has_address = fitter.kernel != nullptr && fitter.kernel->offset != 0;
  const auto is_cached_in = [&](const std::string& folder) {
    const std::string entry = fmt::format("{}/{}/{}", folder, kernel_name, build_id);
    return has_address && !build_id.empty() && fits(ftrace::users_kallsyms(entry));
  };
  for (const std::string& folder : recording.symbol_folders()) {
    if (is_cached_in(folder) || fits(ftrace::users_kallsyms(folder))) return table;
  }
  // `perf record --kcore` makes a folder that has a copy.
  if (fits(ftrace::read_kallsyms(recording.folder() + "kcore_dir/kallsyms")) ||
      is_cached_in(symbols::perf_cache_folder()))
    return table;
  if (has_address && (build_id.empty() ? is_of_this_machine(recording) : is_running_kernel(build_id)))
    fits(ftrace::read_kallsyms("/proc/kallsyms"));
  return table;
}

}  // namespace

std::string find_kernel_symbols(const Recording& recording) {
  const TableFitter fitter(recording.processes);
  std::string table = find_table(recording, fitter);
  if (table.empty()) return table;
  table += fitter.module_bounds();
  for (const MadeSymbol& symbol : recording.processes.kernel_symbols) {
    table += fmt::format("{:x} t {}\t[bpf]\n{:x} t [unknown]\n", symbol.begin,
                         symbol.name.substr(0, symbol.name.find('\n')), symbol.end);
  }
  return table;
}

}  // namespace weft::perfdata
