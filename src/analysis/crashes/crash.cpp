#include "analysis/crashes/crash.hpp"

#include <csignal>

#include "analysis/crashes/diagnosis.hpp"
#include "analysis/crashes/findings.hpp"
#include "analysis/crashes/stray_accesses.hpp"
#include "analysis/instructions/trace_log.hpp"
#include "analysis/kept_detail.hpp"
#include "reader/merger.hpp"
#include "reader/selection.hpp"
#include "replay/x86/disassemble.hpp"

namespace weft::analysis::crashes {
namespace {

Crash explain_crashed_call(replay::Log& log, const TracedCall& call, const SymbolOptions& symbols) {
  Crash crash = {.signal = call.signal,
                 .pid = call.pid,
                 .at = {.tid = call.tid},
                 .has_instructions = true,
                 .has_memory = call.has_memory};
  Searcher searcher(log, call, symbols);
  const std::optional<FatalFault> fatal = find_fatal_fault(searcher.history, call);
  if (!fatal) return crash;
  const Diagnosis diagnosis = diagnose(searcher, *fatal);
  Places places(searcher.history, searcher.names);
  crash.signal = fatal->fault.signal;
  crash.kind = diagnosis.kind;
  crash.address = diagnosis.address;
  crash.is_protected = crash.signal == SIGSEGV && fatal->fault.code == SEGV_ACCERR;
  crash.is_unbacked = crash.signal == SIGBUS && fatal->fault.code == BUS_ADRERR;
  crash.is_misaligned = diagnosis.is_misaligned;
  crash.at = places.describe(diagnosis.point, diagnosis.place_level);
  if (crash.kind == Crash::Kind::stack_overflow) {
    crash.depth = searcher.history.step_at(diagnosis.point).depth;
    crash.recursion = places.describe_recursion(diagnosis.point);
  }
  // A fault that a handler caught is only a marker in the log.
  if (crash.at.instruction.empty() && !fatal->fault.bytes.empty())
    crash.at.instruction = replay::x86::disassemble(fatal->fault.bytes, fatal->fault.ip,
                                                    searcher.history.instruction_at(fatal->point).is_32_bit)
                               .text;
  if (!diagnosis.trail) return crash;
  crash.subject = diagnosis.subject;
  crash.value = diagnosis.trail->value;
  crash.origin = describe_trail(searcher, places, *diagnosis.trail, diagnosis.stale);
  if (diagnosis.access && !crash.origin->freed && !crash.origin->stray)
    crash.origin->stray = find_run_off(searcher, places, *diagnosis.access, *diagnosis.trail);
  if (diagnosis.test) crash.test = places.describe(*diagnosis.test);
  if (diagnosis.detour) crash.detour = places.describe(*diagnosis.detour);
  return crash;
}

/// The recorder notes a crash when it finds the process dead. With --explain, the kernel has noted it before
/// that, with the thread and its stack.
std::optional<Crash> find_crash_event(const Reader& reader, const reader::Selection& selection,
                                      SymbolOptions symbols) {
  std::optional<Crash> crash;
  symbols.wants_lines = true;
  Symbolizer symbolizer(reader, std::move(symbols));
  read_roles(reader, {model::Role::crash}, [&](const Event& event) {
    const model::Meaning& meaning = model::meaning_of(event.type());
    const int64_t pid = event.pid().value_or(0);
    const bool has_stack = event.user_stack().size() != 0;
    if (event.time_ns() < selection.begin_ns || event.time_ns() > selection.end_ns) return;
    // A snapshot is of the latest crash.
    if (crash && !has_stack && crash->pid == pid) return;
    crash = {.signal = static_cast<int>(event.value(*meaning.number).bits()),
             .pid = pid,
             .time_ns = event.time_ns()};
    if (meaning.value != nullptr) crash->address = event.value(*meaning.value).bits();
    if (!has_stack) return;
    const Stack stack = symbolizer.user_stack(event);
    crash->at = {.tid = event.tid().value_or(0), .is_stack_cut = stack.is_cut};
    SourceFinder sources;
    set_stack(crash->at, stack.frames, sources);
  });
  return crash;
}

}  // namespace

std::optional<Crash> find_crash(Reader& reader, const SymbolOptions& symbols) {
  const reader::Selection selection = reader::selection_of(reader);
  for (size_t index = 0; index < reader.traces().size(); ++index) {
    if (!replay::Log::exists_in(reader.traces()[index].path)) continue;
    const int64_t offset_ns = reader.traces()[index].offset_ns;
    const std::unique_ptr<replay::Log> log = open_log(reader, index);
    const TracedCall* const call = find_crashed_call(*log, reader::shift_time(selection.begin_ns, -offset_ns),
                                                     reader::shift_time(selection.end_ns, -offset_ns));
    if (call == nullptr) continue;
    Crash crash = explain_crashed_call(*log, *call, symbols);
    crash.time_ns = reader::shift_time(call->end_ns, offset_ns);
    return crash;
  }
  return find_crash_event(reader, selection, symbols);
}

}  // namespace weft::analysis::crashes
