#include "cli/list_kernel.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <set>

#include "base/files.hpp"
#include "capture/tracefs/available_events.hpp"
#include "cli/messages.hpp"
#include "present/text/escapes.hpp"

namespace weft::cli {
namespace {

/// Any program can register a user event, under almost any name.
std::vector<ftrace::Field> fields_of(const capture::AvailableEvents& available, const std::string& name) {
  std::optional<capture::KernelEvent> event = available.load(name);
  return event ? std::move(event->format.fields) : std::vector<ftrace::Field>();
}

std::string as_text(const capture::AvailableEvents& available, const std::set<std::string>& names,
                    bool with_fields) {
  std::string text;
  for (const std::string& name : names) {
    text += present::escaped(present::put_plain, name) + '\n';
    if (!with_fields) continue;
    const std::vector<ftrace::Field> fields = fields_of(available, name);
    size_t width = 0;
    for (const ftrace::Field& field : fields) width = std::max(width, field.name.size());
    for (const ftrace::Field& field : fields) {
      text += fmt::format("    {:{}}  {}\n", present::escaped(present::put_plain, field.name), width,
                          present::escaped(present::put_plain, field.type));
    }
  }
  return text;
}

std::string as_json_text(const capture::AvailableEvents& available, const std::set<std::string>& names) {
  using Json = nlohmann::ordered_json;
  Json events = Json::array();
  for (const std::string& name : names) {
    Json fields = Json::array();
    for (const ftrace::Field& field : fields_of(available, name)) {
      fields.push_back({{"name", field.name}, {"type", field.type}});
    }
    events.push_back({{"name", name}, {"source", "kernel"}, {"fields", std::move(fields)}});
  }
  return Json{{"events", std::move(events)}}.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace

void list_kernel_events(const std::vector<std::string>& patterns, bool with_fields, bool as_json) {
  const capture::Tracefs tracefs = capture::open_tracefs(capture::TracefsUse::list);
  const capture::AvailableEvents available(tracefs);
  std::set<std::string> names;
  if (patterns.empty()) names.insert(available.names().begin(), available.names().end());
  for (const std::string& pattern : patterns) {
    const std::vector<std::string> matches = available.match(pattern);
    if (matches.empty())
      print_note(fmt::format("no program has registered a user event that matches '{}'", pattern));
    names.insert(matches.begin(), matches.end());
  }
  const std::string text = as_json ? as_json_text(available, names) : as_text(available, names, with_fields);
  if (!write_all(STDOUT_FILENO, text) && errno != EPIPE) throw errno_error(errno, "cannot write the list");
}

}  // namespace weft::cli
