#include "analysis/calls/syscall_tracker.hpp"

#include <sys/utsname.h>

#include <algorithm>
#include <utility>

#include "model/addresses.hpp"
#include "model/environment.hpp"
#include "reader/selection.hpp"

namespace weft::analysis {
namespace {

SyscallKind::Effect effect_of_call(std::string_view call) {
  using enum SyscallKind::Effect;
  constexpr std::pair<std::string_view, SyscallKind::Effect> effects[] = {{"open", open},
                                                                          {"openat", open},
                                                                          {"openat2", open},
                                                                          {"creat", open},
                                                                          {"dup", copy_fd},
                                                                          {"dup2", copy_fd},
                                                                          {"dup3", copy_fd},
                                                                          {"fcntl", fcntl},
                                                                          {"close", close},
                                                                          {"fork", fork},
                                                                          {"close_range", close_range},
                                                                          {"vfork", fork},
                                                                          {"clone", fork},
                                                                          {"clone3", fork},
                                                                          {"execve", exec},
                                                                          {"execveat", exec},
                                                                          {"exit", end_thread},
                                                                          {"exit_group", end_process},
                                                                          {"rt_sigreturn", end_handler}};
  const auto* const found = std::ranges::find(effects, call, [](const auto& pair) { return pair.first; });
  return found != std::end(effects) ? found->second : none;
}

Architecture local_architecture() {
  utsname names{};
  ::uname(&names);
  return architecture_of({.environment = {{"machine", names.machine}}});
}

[[gnu::always_inline]] inline std::optional<uint64_t> syscall_number(const Event& event,
                                                                     const model::Meaning& meaning) {
  if (meaning.number == nullptr) return std::nullopt;
  return static_cast<uint32_t>(event.value(*meaning.number).bits());
}

void copy_named_arguments(const Event& event, const model::Meaning& meaning, Syscall& call) {
  call.arguments.clear();
  for (const auto& [field, contents] : meaning.syscall.arguments) {
    Syscall::Argument& argument = call.arguments.emplace_back(Syscall::Argument{.field = field});
    if (const Value value = event.value(*field); value.is_integer()) argument.bits = value.bits();
    const Value copied = contents != nullptr ? event.value(*contents) : Value();
    // The kernel gives an empty text for a null pointer, and no bytes where it could not read them.
    if (copied.kind() == Kind::string && (argument.bits != 0 || contents == field)) {
      argument.contents = copied.text();
    } else if (copied.size() != 0) {
      std::string& bytes = argument.contents.emplace();
      for (size_t index = 0; index < copied.size(); ++index) bytes += static_cast<char>(copied[index].bits());
    }
  }
}

}  // namespace

const Syscall::Argument* Syscall::argument(ArgumentKind wanted) const {
  if (kind->signature == nullptr) return nullptr;
  const size_t place = std::ranges::find(*kind->signature, wanted) - kind->signature->begin();
  return place < std::min(kind->signature->size(), arguments.size()) ? &arguments[place] : nullptr;
}

bool is_syscall_entry(const EventType& type) {
  return model::role_of(type) == model::Role::syscall_entry ||
         model::role_of(type) == model::Role::named_syscall_entry;
}

bool is_syscall_exit(const EventType& type) {
  return model::role_of(type) == model::Role::syscall_exit ||
         model::role_of(type) == model::Role::named_syscall_exit;
}

bool marks_omission(const EventType& type) {
  const model::Role role = model::role_of(type);
  return role == model::Role::resume || role == model::Role::detail || role == model::Role::omit_thread;
}

SyscallTracker::SyscallTracker(const Reader& reader) : reader_(reader) {
  for (const TraceInfo& trace : reader.traces()) machines_.push_back(architecture_of(trace));
  const reader::Selection selection = reader::selection_of(reader);
  for (size_t trace = 0; trace < machines_.size(); ++trace) {
    const auto keeps = [&](model::Role role) {
      return std::ranges::any_of(reader.event_types(), [&](const EventType* type) {
        return type->trace == trace && model::role_of(*type) == role && selection.has_type(*type) &&
               !selection.filters_type(*type);
      });
    };
    has_every_edge_.push_back(keeps(model::Role::syscall_entry) && keeps(model::Role::syscall_exit));
  }
}

SyscallKind SyscallTracker::make_kind(std::string name, size_t trace) const {
  static const Architecture local = local_architecture();
  const std::string_view machine = model::environment_entry(reader_.traces()[trace].environment, "machine");
  SyscallKind kind = {.name = std::move(name), .is_local = machines_[trace] == local};
  kind.signature = signature_of(kind.name);
  kind.effect = effect_of_call(kind.name);
  for (const std::string_view unusual : {"mips", "parisc", "sparc", "alpha"})
    kind.has_usual_errors = kind.has_usual_errors && !machine.starts_with(unusual);
  return kind;
}

const SyscallKind& SyscallTracker::named_kind(const EventType& type) {
  if (const SyscallKind* const known = named_kinds_.find(type.index)) return *known;
  const model::SyscallMeaning& meaning = model::meaning_of(type).syscall;
  SyscallKind kind = make_kind(meaning.name, type.trace);
  kind.has_own_order = meaning.has_own_order;
  if (kind.signature != nullptr && kind.signature->size() != meaning.arguments.size())
    kind.signature = nullptr;
  return named_kinds_[type.index] = std::move(kind);
}

const SyscallKind& SyscallTracker::raw_kind(int32_t syscall, size_t trace) {
  const int64_t key = static_cast<int64_t>(trace << 32) | static_cast<uint32_t>(syscall);
  if (const SyscallKind* const known = raw_kinds_.find(key)) return *known;
  SyscallKind kind = make_kind(syscall != no_syscall ? syscall_name(syscall) : "syscall", trace);
  kind.is_raw = true;
  // A 32-bit call takes two registers for an offset, and has older forms under the same names.
  if (compat_of(machines_[trace]) != machines_[trace] && as_compat(syscall) == syscall)
    kind.signature = nullptr;
  return raw_kinds_[key] = std::move(kind);
}

bool SyscallTracker::repeats(ThreadCalls& thread, bool is_entry, bool is_raw,
                             std::optional<uint64_t> number) const {
  bool& has_own = is_raw ? thread.has_raw : thread.has_named;
  bool& has_other = is_raw ? thread.has_named : thread.has_raw;
  // In text, a named call has no number. But where every edge is recorded, two of a kind in a row are one.
  const bool is_same_call =
      number && thread.number ? number == thread.number : has_every_edge_[thread.call.trace];
  const bool is_same = thread.is_open == is_entry && has_other && !has_own && is_same_call;
  has_own = true;
  has_other = is_same;
  return is_same;
}

void SyscallTracker::see_switch(const Event& event) {
  const model::Meaning& meaning = model::meaning_of(event.type());
  if (!event.cpu()) return;
  RunningThread& thread = running_[*event.cpu()];
  thread.tid = static_cast<int64_t>(event.value(*meaning.next_tid).bits());
  thread.comm = meaning.next_comm != nullptr ? event.value(*meaning.next_comm).text() : "";
}

[[gnu::always_inline]] inline int64_t SyscallTracker::tid_of(const Event& event) {
  if (const std::optional<int64_t> tid = event.tid()) return *tid;
  return event.cpu() ? running_[*event.cpu()].tid : 0;
}

void SyscallTracker::give_up(ThreadCalls& thread) const {
  if (std::exchange(thread.is_open, false)) on_unfinished(thread.call);
}

void SyscallTracker::begin_call(ThreadCalls& thread, const SyscallKind& kind, const Event& event) {
  give_up(thread);
  Syscall& call = thread.call;
  call.kind = &kind;
  call.trace = event.trace();
  call.pid = event.pid().value_or(0);
  call.tid = tid_of(event);
  const std::string_view comm = event.tid() || call.tid == 0 ? event.comm() : running_[*event.cpu()].comm;
  if (call.comm != comm) call.comm = comm;
  call.cpu = event.cpu().value_or(-1);
  call.begin_ns = call.end_ns = std::nullopt;
  call.arguments.clear();
  call.result = 0;
}

void SyscallTracker::forget_threads(int64_t but_tid) {
  for (auto& [tid, thread] : threads_) {
    if (tid != but_tid && thread.is_open && thread.call.kind->ends_thread()) give_up(thread);
  }
  threads_.erase_if([](const auto& pair) { return !pair.second.is_open; });
  next_pruning_ = std::max(next_pruning_, 2 * threads_.size());
}

SyscallTracker::Entry SyscallTracker::enter(const Event& event) {
  if (threads_.size() >= next_pruning_) forget_threads(tid_of(event));
  const model::Meaning& meaning = model::meaning_of(event.type());
  const bool is_raw = meaning.role == model::Role::syscall_entry;
  const std::optional<uint64_t> number = syscall_number(event, meaning);
  ThreadCalls& thread = threads_[tid_of(event)];
  const bool is_repeated = repeats(thread, true, is_raw, number);
  Syscall& call = thread.call;
  if (is_raw) {
    const Value registers = meaning.arguments != nullptr ? event.value(*meaning.arguments) : Value();
    SyscallEntry entry = {*number, machines_[event.trace()], registers.size() != 0};
    const size_t count = std::min(registers.size(), entry.arguments.size());
    model::copy_words(registers, std::span(entry.arguments).first(count));
    if (!is_repeated) {
      begin_call(thread, raw_kind(thread.raw.call_of(entry), event.trace()), event);
      for (size_t index = 0; index < count; ++index)
        call.arguments.emplace_back().bits = entry.arguments[index];
    }
    thread.raw.enter(entry);
  } else {
    if (!is_repeated) begin_call(thread, named_kind(event.type()), event);
    call.kind = &named_kind(event.type());
    copy_named_arguments(event, meaning, call);
  }
  if (!is_repeated) call.begin_ns = event.time_ns();
  if (number || !is_repeated) thread.number = number;
  thread.is_open = true;
  return {call, is_repeated};
}

const Syscall* SyscallTracker::leave(const Event& event) {
  const model::Meaning& meaning = model::meaning_of(event.type());
  const bool is_raw = meaning.role == model::Role::syscall_exit;
  const std::optional<uint64_t> number = syscall_number(event, meaning);
  const auto result = static_cast<int64_t>(event.value(*meaning.result).bits());
  ThreadCalls& thread = threads_[tid_of(event)];
  Syscall& call = thread.call;
  const SyscallKind* kind = nullptr;
  if (is_raw) {
    const SyscallExit exit = {*number, result, machines_[event.trace()]};
    kind = &raw_kind(thread.raw.call_of(exit), event.trace());
    thread.raw.leave(exit);
  } else {
    kind = &named_kind(event.type());
  }
  if (repeats(thread, false, is_raw, number)) return nullptr;
  // The return from a signal handler has no number, and an exec can change the numbering.
  const bool is_paired =
      thread.is_open && call.tid != 0 &&
      ((number && number == thread.number) || number == UINT32_MAX || call.kind->name == kind->name);
  if (!is_paired) begin_call(thread, *kind, event);
  thread.is_open = false;
  thread.number = number;
  call.end_ns = event.time_ns();
  call.result = result;
  return &call;
}

void SyscallTracker::lose(const Loss& loss) {
  // The kernel's losses name no thread, and a program's hold no system calls.
  if (loss.pid || loss.tid) return;
  for (auto& [cpu, thread] : running_) thread.tid = 0;
  std::vector<ThreadCalls*> open;
  for (auto& [tid, thread] : threads_) {
    thread.raw.forget();
    thread.has_raw = thread.has_named = false;
    if (thread.is_open) open.push_back(&thread);
  }
  std::ranges::sort(open, {},
                    [](const ThreadCalls* one) { return std::pair(one->call.begin_ns, one->call.tid); });
  for (ThreadCalls* const thread : open) give_up(*thread);
}

}  // namespace weft::analysis
