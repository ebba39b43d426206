#include "cli/list_kernel.hpp"

#include <fmt/core.h>

#include <set>

#include "base/files.hpp"
#include "capture/tracefs/available_events.hpp"
#include "cli/messages.hpp"
#include "present/text/json.hpp"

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
  return present::json_text([&](present::JsonWriter& json) {
           json.begin_object();
           json.key("events").objects(names, [&](const std::string& name) {
             json.member("name", name);
             json.member("source", "kernel");
             json.key("fields").objects(fields_of(available, name), [&](const ftrace::Field& field) {
               json.member("name", field.name);
               json.member("type", field.type);
             });
           });
           json.end_object();
         }) +
         '\n';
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
