#include "formats/known_events/syscall_events.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/encoding.hpp"

namespace weft::known_events {
namespace {

/// The kernel names these events after its own functions, and not after the calls.
std::string_view call_of_kernel_function(std::string_view name) {
  constexpr std::pair<std::string_view, std::string_view> renamed[] = {
      {"newstat", "stat"},   {"newlstat", "lstat"},      {"newfstat", "fstat"},
      {"newuname", "uname"}, {"sendfile64", "sendfile"}, {"umount", "umount2"}};
  const auto* const found = std::ranges::find(renamed, name, [](const auto& pair) { return pair.first; });
  return found != std::end(renamed) ? found->second : name;
}

/// One of the kernel's fields whose name starts with two underscores. `perf data convert` leaves only one.
const Field* underscored_field(const EventType& type, const std::string& name) {
  const Field* const field = type.find("__" + name);
  return field != nullptr ? field : type.find("_" + name);
}

const Field* syscall_number_field(const EventType& type) {
  const Field* field = underscored_field(type, "syscall_nr");
  // In old kernels it is `nr`, which is also the name of some calls' later arguments.
  if (field == nullptr && !type.fields.empty() && type.fields[0].name == "nr") field = type.fields.data();
  return field != nullptr && field->type && model::is_integer(*field->type) ? field : nullptr;
}

/// In recent kernels, what the argument NAME points to can be in a field `__NAME_val`.
void find_syscall_arguments(const EventType& type, model::Meaning& meaning) {
  for (const Field& field : type.fields) {
    const bool is_contents = field.name.starts_with('_') && field.name.ends_with("_val");
    if (&field == meaning.number || is_contents || field.name.starts_with("common_") ||
        field.name.starts_with("perf_"))
      continue;
    if (field.type->kind == Kind::string) {
      meaning.syscall.arguments.push_back({&field, &field});
    } else if (model::is_integer(*field.type)) {
      meaning.syscall.arguments.push_back({&field, underscored_field(type, field.name + "_val")});
    }
  }
}

}  // namespace

void declare_named_syscall(const EventType& type, model::Meaning& meaning) {
  std::string_view name = type.name;
  const bool is_ftrace = take_prefix(name, "syscalls:sys_");
  if (!is_ftrace && !take_prefix(name, "syscall_") && !take_prefix(name, "compat_syscall_")) return;
  const bool is_entry = take_prefix(name, is_ftrace ? "enter_" : "entry_");
  if (!is_entry && !take_prefix(name, "exit_")) return;
  if (!std::ranges::all_of(type.fields, [](const Field& field) { return field.type != nullptr; })) return;
  if (!is_entry) {
    const auto result = std::ranges::find(type.fields, "ret", &Field::name);
    if (result == type.fields.end() || !model::is_integer(*result->type)) return;
    meaning.result = &*result;
  }
  if (is_ftrace) meaning.number = syscall_number_field(type);
  meaning.role = is_entry ? model::Role::named_syscall_entry : model::Role::named_syscall_exit;
  meaning.syscall = {.name = std::string(call_of_kernel_function(name)), .has_own_order = !is_ftrace};
  if (is_entry) find_syscall_arguments(type, meaning);
}

}  // namespace weft::known_events
