#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/files.hpp"
#include "base/names.hpp"
#include "capture/attach/loaded_modules.hpp"
#include "capture/attach/module_file.hpp"
#include "capture/launch.hpp"
#include "cli/command.hpp"
#include "cli/list_kernel.hpp"
#include "cli/messages.hpp"
#include "present/text/json.hpp"
#include "wire/rules.hpp"

namespace weft::cli {
namespace {

struct Entry {
  std::string name;
  std::vector<std::pair<std::string, std::string>> fields;  ///< Names and types.
  std::string source;
  std::string module;

  auto operator<=>(const Entry&) const = default;
};

std::string type_name(wire::FieldType type) {
  if (type.is_text()) return "string";
  if (type.shape() == WEFT_DETAIL_SHAPE_BYTES) return "bytes";
  static constexpr const char* classes[] = {"u", "s", "f"};
  const std::string element = type.number_class() != WEFT_DETAIL_OPAQUE
                                  ? fmt::format("{}{}", classes[type.number_class() >> 2], 8 * type.size())
                              : type.size() == 1 ? "bool"
                                                 : "pointer";
  return type.is_scalar() ? element : element + "[]";
}

Entry entry_of(const capture::Tracepoint& tracepoint, const std::string& module) {
  Entry entry = {tracepoint.name, {}, "tracepoint", module};
  for (const auto& [name, type] : tracepoint.fields) entry.fields.emplace_back(name, type_name(type));
  if (tracepoint.has_token()) entry.fields.erase(entry.fields.begin());
  if (tracepoint.kind == wire::SiteKind::mark) entry.fields = {{"message", "string"}};
  return entry;
}

/// Each argument is "SIZE@OPERAND", where a negative size means signed and a final f floating point.
Entry entry_of(const capture::UsdtSite& probe, const std::string& module) {
  Entry entry = {probe.name, {}, "usdt", module};
  const std::string& text = probe.arguments;
  for (size_t at = text.find('@'); at != std::string::npos && at > 0; at = text.find('@', at + 1)) {
    const long size = std::strtol(text.c_str() + (text.rfind(' ', at) + 1), nullptr, 10) % 1024;
    const char* const kind = text[at - 1] == 'f' ? "f" : size < 0 ? "s" : "u";
    entry.fields.emplace_back(fmt::format("arg{}", entry.fields.size()),
                              fmt::format("{}{}", kind, 8 * std::abs(size)));
  }
  return entry;
}

void add_module(std::vector<Entry>& entries, const std::string& name, const capture::ModuleFile& file) {
  if (file.layout_version != 0 && file.layout_version != wire::layout_version) {
    print_warning(fmt::format(
        "{} was built with another version of weft, so its tracepoints show only as USDT probes", name));
  }
  const std::string module = name.substr(name.rfind('/') + 1);
  std::vector<std::string> own;
  for (const capture::SiteInFile& site : file.sites) {
    entries.push_back(entry_of(site.tracepoint, module));
    own.push_back(site.tracepoint.name);
  }
  std::ranges::sort(own);
  for (const capture::UsdtSite& probe : file.usdt_probes) {
    if (!std::ranges::binary_search(own, probe.name)) entries.push_back(entry_of(probe, module));
  }
}

std::vector<Entry> entries_of_program(const std::string& path) {
  const std::optional<capture::ModuleFile> file = capture::read_module_file(path);
  if (!file) {
    throw Error(ENOEXEC, fmt::format("'{}' has no tracepoints to list", path),
                "it is not an ELF program or library", "for a script, name its interpreter");
  }
  std::vector<Entry> entries;
  add_module(entries, path, *file);
  for (const std::string& library : capture::find_libraries_of(path)) {
    if (const auto loaded = capture::read_module_file(library)) add_module(entries, library, *loaded);
  }
  return entries;
}

std::vector<Entry> entries_of_process(pid_t pid) {
  std::vector<Entry> entries;
  for (const capture::LoadedModule& module : capture::list_loaded_modules(pid)) {
    try {
      if (const auto file = capture::read_module_file(module.readable))
        add_module(entries, module.name, *file);
    } catch (const Error& error) {
      print_warning(fmt::format("{} is left out: {}", module.name, error.cause()));
    }
  }
  return entries;
}

void warn_of_shared_names(const std::vector<Entry>& entries) {
  std::map<std::string, const Entry*> by_kernel_name;
  for (const Entry& entry : entries) {
    if (entry.source != "tracepoint") continue;
    std::string kernel_name = entry.name;
    std::ranges::replace(kernel_name, ':', '_');
    const Entry& first = *by_kernel_name.emplace(kernel_name, &entry).first->second;
    if (first.name == entry.name && first.fields == entry.fields) continue;
    print_warning(fmt::format(
        "{} would share the name user_events:{}; rename one if you read them with trace-cmd or perf",
        first.name == entry.name ? fmt::format("the forms of {}", entry.name)
                                 : fmt::format("{} and {}", first.name, entry.name),
        kernel_name));
  }
}

std::string as_text(const std::vector<Entry>& entries) {
  size_t width = 0;
  for (const Entry& entry : entries) width = std::max(width, entry.name.size());
  std::string text;
  for (const Entry& entry : entries) {
    std::string line = fmt::format("{:{}} ", entry.name, width);
    for (const auto& [name, type] : entry.fields) line += fmt::format(" {}:{}", name, type);
    line += fmt::format("  ({}{})", entry.source == "usdt" ? "USDT probe in " : "", entry.module);
    text += present::escaped(present::put_plain, line) + '\n';
  }
  return text;
}

std::string as_json(const std::vector<Entry>& entries) {
  return present::json_text([&](present::JsonWriter& json) {
           json.begin_object();
           json.key("events").objects(entries, [&](const Entry& entry) {
             json.member("name", entry.name);
             json.member("source", entry.source);
             json.member("module", entry.module);
             json.key("fields").objects(entry.fields, [&](const auto& field) {
               json.member("name", field.first);
               json.member("type", field.second);
             });
           });
           json.end_object();
         }) +
         '\n';
}

class List final : public Command {
 public:
  std::vector<Option> options() override {
    return {{"-p,--pid", "PID", "List those of a running process",
             [this](const std::string& text) { pid_ = capture::parse_pid(text); }},
            {"-e,--event", "GLOB", "List only these",
             [this](const std::string& pattern) { patterns_.push_back(pattern); }},
            flag("--fields", "Show the fields of kernel events too", with_fields_),
            flag("--json", "Print JSON", as_json_)};
  }

  int run(const std::vector<std::string>& operands) override {
    if (operands.size() > (pid_ != 0 ? 0 : 1)) throw UsageError{"name one program or one process"};
    if (operands.empty() && pid_ == 0) {
      list_kernel_events(patterns_, with_fields_, as_json_);
      return 0;
    }
    std::vector<Entry> entries =
        pid_ != 0 ? entries_of_process(pid_) : entries_of_program(locate(operands[0]));
    std::erase_if(entries, [this](const Entry& entry) {
      return !patterns_.empty() && std::ranges::none_of(patterns_, [&](const auto& pattern) {
        return event_matches(pattern, entry.name);
      });
    });
    std::ranges::sort(entries);
    entries.erase(std::unique(entries.begin(), entries.end()), entries.end());
    if (entries.empty())
      print_note(patterns_.empty()
                     ? "found no tracepoints or USDT probes; <weft/trace.h> adds them to a program"
                     : "no tracepoint or USDT probe matches; leave -e out to see them all");
    warn_of_shared_names(entries);
    if (!write_all(STDOUT_FILENO, as_json_ ? as_json(entries) : as_text(entries)) && errno != EPIPE) {
      throw errno_error(errno, "cannot write the list");
    }
    return 0;
  }

 private:
  static std::string locate(const std::string& name) {
    if (::access(name.c_str(), F_OK) == 0) return name;
    if (std::optional<std::string> path = capture::find_program(name)) return *path;
    throw Error(ENOENT, fmt::format("there is no program '{}'", name), {},
                fmt::format("give its path; for kernel events, use: weft list -e '{}'", name));
  }

  pid_t pid_ = 0;
  std::vector<std::string> patterns_;
  bool with_fields_ = false;
  bool as_json_ = false;
};

const Registration list_registration({
    .name = "list",
    .position = 10,
    .summary = "List the kernel's events, or the tracepoints and USDT probes in a program",
    .operands = "[PROGRAM]",
    .examples = "  weft list ./server\n  weft list -p 4242\n  weft list -e sched --fields\n",
    .runs_program = false,
    .create = create<List>,
});

}  // namespace
}  // namespace weft::cli
