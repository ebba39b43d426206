#include "formats/ftrace_text/messages.hpp"

#include <vector>

#include "base/text.hpp"
#include "base/whole_number.hpp"
#include "formats/ftrace_text/syscall_arguments.hpp"

namespace weft::ftrace_text {
namespace {

using imported::Fields;

constexpr size_t nowhere = std::string_view::npos;

bool is_name_letter(char letter) {
  const int lower = letter | ' ';
  return (lower >= 'a' && lower <= 'z') || (letter >= '0' && letter <= '9') || letter == '_';
}

bool is_name(std::string_view word) {
  return !word.empty() && word[0] > '9' && std::ranges::all_of(word, is_name_letter);
}

void add_value(std::string_view name, std::string_view text, Fields& fields) {
  constexpr size_t pointer_digits = 16, most_padded_digits = 3;
  // A thread or a file can be called 123, but a system call's `filename` is an address.
  if (name.ends_with("comm") || (name.ends_with("name") && !text.starts_with("0x")))
    return fields.add_text(name, text);
  // The kernel prints these in hexadecimal, with nothing to show it.
  if (name == "clone_flags" || name == "sa_flags" || name == "sa_handler" || name == "i_ino") {
    if (const std::optional<uint64_t> bits = parse_hexadecimal(text)) return fields.add_address(name, *bits);
  }
  // The kernel prints a pointer without "0x", and a CPU with zeroes before it.
  const bool is_padded = text.size() > most_padded_digits && text[0] == '0';
  if (const auto number = whole_number<int64_t>(text); number && !is_padded)
    return fields.add_signed(name, *number);
  if (text.starts_with("0x") || text.size() == pointer_digits) {
    if (const std::optional<uint64_t> bits = parse_hexadecimal(text))
      return name == "ret" ? fields.add_signed(name, static_cast<int64_t>(*bits))
                           : fields.add_address(name, *bits);
  }
  if (const auto number = whole_number<uint64_t>(text); number && !is_padded)
    return fields.add_unsigned(name, *number);
  fields.add_text(name, text);
}

struct Key {
  std::string_view name;
  size_t begin = nowhere, value = nowhere;
};

/// The next "name=" or "name = " that starts a word, at or after `from`.
Key find_key(std::string_view message, size_t from) {
  for (size_t sign = message.find('=', from); sign != nowhere; sign = message.find('=', sign + 1)) {
    const bool is_spaced = sign > from && message.substr(sign - 1).starts_with(" = ");
    const size_t end = sign - (is_spaced ? 1 : 0);
    size_t begin = end;
    while (begin > from && is_name_letter(message[begin - 1])) --begin;
    const std::string_view name = message.substr(begin, end - begin);
    const char before = begin != 0 ? message[begin - 1] : ' ';
    if (!name.empty() && name[0] > '9' && (before == ' ' || before == '[' || before == ','))
      return {name, begin, sign + (is_spaced ? 2 : 1)};
  }
  return {};
}

/// For "a=1 b=two words, c = 3 [d=4]". Returns whether the message is nothing else.
bool add_assignments(std::string_view message, Fields& fields) {
  Key key = find_key(message, 0);
  bool is_whole = key.begin == 0;
  while (key.begin != nowhere) {
    const Key next = find_key(message, key.value);
    std::string_view value = message.substr(key.value, next.begin - key.value);
    while (value.ends_with(' ') || (next.begin != nowhere && (value.ends_with('[') || value.ends_with(','))))
      value.remove_suffix(1);
    if (key.begin != 0 && message[key.begin - 1] == '[' && value.ends_with(']')) value.remove_suffix(1);
    if (value.ends_with(" [ns]")) value.remove_suffix(5);
    // Words after a number are a remark.
    if (const size_t blank = value.find_first_of(" ,");
        blank != nowhere && !key.name.ends_with("comm") && !key.name.ends_with("name") &&
        value.substr(blank, 2).find(' ') != nowhere &&
        (whole_number<int64_t>(value.substr(0, blank)) || value.starts_with("0x"))) {
      value = value.substr(0, blank);
      is_whole = false;
    }
    add_value(key.name, value, fields);
    key = next;
  }
  return is_whole;
}

/// For "ino 5 pos 0" and "fd: 0x3, count: 0x8". It adds nothing unless the message is all such pairs.
bool add_pairs(std::string_view message, Fields& fields) {
  for (const bool is_adding : {false, true}) {
    for (std::string_view rest = message; !rest.empty();) {
      std::string_view name = take_until(rest, ' '), value = take_until(rest, ' ');
      if (name.ends_with(':')) name.remove_suffix(1);
      if (value.ends_with(',')) value.remove_suffix(1);
      if (!is_name(name) || value.empty() || (value[0] != '-' && (value[0] < '0' || value[0] > '9')))
        return false;
      if (is_adding) add_value(name, value, fields);
    }
  }
  return true;
}

/// `letters` has the letter of each bit of the state, from the lowest.
std::optional<int64_t> parse_state(std::string_view text, std::string_view letters) {
  constexpr int64_t preempted = 0x100, parked = 0x40, idle = 0x80, no_load = 0x400;
  if (const auto number = whole_number<int64_t>(text)) return number;
  int64_t state = 0;
  for (const char letter : text) {
    const size_t bit = letters.find(letter);
    if (bit == nowhere && std::string_view("R|+PIN").find(letter) == nowhere) return {};
    state |= bit != nowhere  ? int64_t{1} << bit
             : letter == '+' ? preempted
             : letter == 'P' ? parked
             : letter == 'I' ? idle
             : letter == 'N' ? no_load
                             : 0;
  }
  return text.empty() ? std::nullopt : std::optional(state);
}

struct Task {
  std::string_view comm;
  std::optional<int32_t> tid, priority;

  void add(const char* comm_name, const char* tid_name, const char* priority_name, Fields& fields) const {
    fields.add_text(comm_name, comm);
    fields.add_signed(tid_name, tid.value_or(0));
    fields.add_signed(priority_name, priority.value_or(0));
  }
  bool is_whole() const { return tid && priority; }
};

/// Removes the last `label` and what follows it, and returns the first word of that.
std::string_view take_last(std::string_view& text, std::string_view label) {
  const size_t at = text.rfind(label);
  if (at == nowhere) return {};
  std::string_view after = text.substr(at + label.size());
  text = text.substr(0, at);
  return take_until(after, ' ');
}

/// For trace-cmd's "comm:tid [priority]".
Task parse_short_task(std::string_view text) {
  std::string_view priority = take_last(text, " [");
  const std::string_view tid = take_last(text, ":");
  return {text, whole_number<int32_t>(tid), whole_number<int32_t>(take_until(priority, ']'))};
}

bool add_switch(std::string_view message, Fields& fields) {
  Task prev, next;
  std::optional<int64_t> state;
  if (take_prefix(message, "prev_comm=")) {
    next.priority = whole_number<int32_t>(take_last(message, " next_prio="));
    next.tid = whole_number<int32_t>(take_last(message, " next_pid="));
    const size_t next_comm = message.find(" next_comm=");
    if (next_comm == nowhere) return false;
    next.comm = message.substr(next_comm + std::string_view(" next_comm=").size());
    message = message.substr(0, next_comm);
    const std::string_view letters = take_last(message, " prev_state=");
    state = parse_state(letters, "SDTtXZxKW");
    prev.priority = whole_number<int32_t>(take_last(message, " prev_prio="));
    prev.tid = whole_number<int32_t>(take_last(message, " prev_pid="));
    prev.comm = message;
  } else if (const size_t arrow = message.find(" ==> "); arrow != nowhere) {
    next = parse_short_task(message.substr(arrow + 5));
    message = message.substr(0, arrow);
    state = parse_state(take_last(message, " "), "SDTtZXxW");
    prev = parse_short_task(message);
  }
  if (!prev.is_whole() || !next.is_whole() || !state) return false;
  prev.add("prev_comm", "prev_pid", "prev_prio", fields);
  fields.add_signed("prev_state", *state);
  next.add("next_comm", "next_pid", "next_prio", fields);
  return true;
}

/// For trace-cmd's "comm:tid [priority] CPU:001".
bool add_short_wakeup(std::string_view message, Fields& fields) {
  const std::optional<int32_t> cpu = whole_number<int32_t>(take_last(message, " CPU:"));
  const Task task = parse_short_task(message);
  if (!cpu || !task.is_whole()) return false;
  task.add("comm", "pid", "prio", fields);
  fields.add_signed("target_cpu", *cpu);
  return true;
}

/// For "NR 1 (3, 7ffd10, 8, 0, 0, 0)" and "NR 1 = 8".
bool add_raw_syscall(std::string_view message, Fields& fields) {
  if (!take_prefix(message, "NR ")) return false;
  const std::optional<int64_t> id = whole_number<int64_t>(take_until(message, ' '));
  const std::optional<int64_t> result =
      take_prefix(message, "= ") ? whole_number<int64_t>(message) : std::nullopt;
  if (!id || (!result && !(take_prefix(message, "(") && message.ends_with(')')))) return false;
  fields.add_signed("id", *id);
  if (result) {
    fields.add_signed("ret", *result);
    return true;
  }
  std::vector<uint64_t> arguments;
  for (message.remove_suffix(1); !message.empty();)
    arguments.push_back(parse_hexadecimal(trim(take_until(message, ','))).value_or(0));
  fields.add_addresses("args", arguments);
  return true;
}

}  // namespace

std::optional<uint64_t> parse_hexadecimal(std::string_view text) {
  take_prefix(text, "0x");
  return whole_number<uint64_t>(text, 16);
}

void add_message_fields(std::string_view event, std::string_view message, Fields& fields) {
  if (event == "sched:sched_switch") {
    if (!add_switch(message, fields)) fields.add_text("message", message);
    return;
  }
  if (event.starts_with("sched:sched_wakeup") && add_short_wakeup(message, fields)) return;
  if (event.starts_with("raw_syscalls:") && add_raw_syscall(message, fields)) return;
  if (event.starts_with("syscalls:sys_enter_") && message.substr(0, message.find(' ')).ends_with(':'))
    return add_syscall_arguments(message, fields);
  if (event.starts_with("syscalls:sys_exit_")) {
    if (const std::optional<uint64_t> result = parse_hexadecimal(message))
      return fields.add_signed("ret", static_cast<int64_t>(*result));
  }
  // The kernel's wording of a fork shortens the names of two fields.
  if (event == "sched:sched_process_fork" && message.starts_with("comm=")) {
    std::string full = std::string("parent_").append(message);
    if (const size_t pid = full.find(" pid="); pid != nowhere) full.insert(pid + 1, "parent_");
    return add_message_fields(event, full, fields);
  }
  // The page cache's inodes are hexadecimal, unlike those of file systems.
  std::string renamed;
  if (const size_t inode = event.starts_with("filemap:") ? message.find(" ino") : nowhere; inode != nowhere)
    message = renamed.assign(message).insert(inode + 1, "i_");
  take_prefix(message, "[FAILED TO PARSE] ");
  if (!add_pairs(message, fields) && !add_assignments(message, fields)) fields.add_text("message", message);
}

}  // namespace weft::ftrace_text
