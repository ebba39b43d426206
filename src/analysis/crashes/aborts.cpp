// The part of the diagnosis that is for a program which stopped itself.

#include <algorithm>

#include "analysis/crashes/diagnosis.hpp"

namespace weft::analysis::crashes {
namespace {

/// A failure's report is made within this many calls of the signal.
constexpr size_t max_reporting_levels = 48;
constexpr int max_nested_tests = 4;

/// Whether it is a function of the C, C++ or Rust library that is called once something has gone wrong.
bool reports_failure(std::string_view name) {
  constexpr std::string_view names[] = {"abort",        "raise",           "gsignal",          "kill",
                                        "pthread_kill", "malloc_printerr", "__malloc_assert",  "__chk_fail",
                                        "__cxa_throw",  "__cxa_rethrow",   "rust_begin_unwind"};
  constexpr std::string_view starts[] = {"__assert_",
                                         "__stack_chk_fail",
                                         "std::terminate",
                                         "std::__throw_",
                                         "std::__glibcxx_assert_fail",
                                         "core::panicking::",
                                         "std::panicking::begin_panic",
                                         "std::process::abort",
                                         "core::result::unwrap_failed",
                                         "core::option::expect_failed"};
  return std::ranges::count(names, name) != 0 ||
         std::ranges::any_of(starts, [&](std::string_view start) { return name.starts_with(start); });
}

/// Follows a value from which the flags at `reader` were set, if there is one.
void follow_flags(Searcher& searcher, Point reader, Diagnosis& diagnosis) {
  History& history = searcher.history;
  const Writer test = find_writer(history, reader, x86::flags);
  if (test.kind != Writer::Kind::instruction) return;

  // Of two values, the one that was last stored by anything but the allocator is the more telling.
  const auto last_store = [&](const Trail& trail) -> std::optional<Point> {
    for (const Hop& hop : trail.hops) {
      if (!searcher.heap.call_around(hop.store.point).exists()) return hop.store.point;
    }
    return std::nullopt;
  };
  for (const x86::Operand& operand : x86::tested_operands(history.instruction_at(test.point))) {
    Trail trail = searcher.follow(test.point, operand, Aim::value);
    const std::optional<Point> rival = diagnosis.trail ? last_store(*diagnosis.trail) : std::nullopt,
                               own = last_store(trail);
    const bool is_better = own ? !rival || history.is_before(*rival, *own)
                               : !rival && diagnosis.trail && diagnosis.trail->end == Origin::End::constant &&
                                     trail.end != Origin::End::constant;
    if (diagnosis.trail && !is_better) continue;
    diagnosis.trail = std::move(trail);
    diagnosis.subject = Crash::Subject::tested;
    diagnosis.test = test.point;
  }
}

/// The call of the function that is `level` levels out from the point or, if a function that made the test
/// jumped to it, its first instruction.
std::optional<Point> find_start_of_report(History& history, Point point, size_t level) {
  const Level reporter = history.levels_at(point, level + 1).back();
  const auto& functions = history.code().functions;
  if (reporter.jumps[0] == nullptr || reports_failure(functions[reporter.entry].name))
    return history.find_call(point, level);
  return history.find_step(point, [&](Window::Step::Kind kind, const replay::Block* block, uint32_t) {
    return kind == Window::Step::Kind::block && block->address == functions[reporter.function].address;
  });
}

}  // namespace

bool check_released_block(Searcher& searcher, Diagnosis& diagnosis) {
  if (!searcher.history.call_of(diagnosis.point).has_memory ||
      searcher.heap.call_around(diagnosis.point).role == HeapRole::allocates)
    return false;
  const std::optional<Point> entry = searcher.heap.find_entry(diagnosis.point);
  if (!entry) return false;
  Trail pointer = searcher.follow(*entry, x86::Operand{x86::rdi}, Aim::pointer);
  if (!pointer.value) return false;
  const PointerUse use = {*entry, *pointer.value, FreedBlock::Use::free};
  diagnosis.stale = find_stale_use(searcher, {&use, 1});
  const bool is_block = pointer.end == Origin::End::allocated
                            ? pointer.block == *pointer.value
                            : pointer.end > Origin::End::kernel && pointer.end != Origin::End::freed;
  if (diagnosis.stale || !is_block) {
    diagnosis.trail = std::move(pointer);
    return true;
  }
  Load header = {entry, *pointer.value - 8, 8};
  header.value = stored_value(searcher.history, header);
  Trail trail = searcher.follow(header, Aim::value);
  if (trail.hops.empty() || searcher.heap.call_around(trail.hops[0].store.point).exists()) return false;
  diagnosis.subject = Crash::Subject::block_header;
  diagnosis.trail = std::move(trail);
  return true;
}

void follow_last_test(Searcher& searcher, Point point, Diagnosis& diagnosis) {
  History& history = searcher.history;
  if (!history.call_of(point).has_memory) return;
  const uint32_t depth = history.step_at(point).depth;
  const std::optional<Point> branch =
      history.find_step(point, [&](Window::Step::Kind kind, const replay::Block* block, uint32_t other) {
        return other < depth || (other == depth && kind == Window::Step::Kind::block &&
                                 block->ending == replay::Ending::branch);
      });
  if (!branch || history.step_at(*branch).depth != depth) return;
  follow_flags(searcher, *branch, diagnosis);

  // Code that is not optimised turns a comparison into a bool, and tests that.
  for (int count = 0; count < max_nested_tests && diagnosis.trail; ++count) {
    const Trail& trail = *diagnosis.trail;
    if (!trail.hops.empty() || trail.end != Origin::End::computed || !trail.source ||
        (x86::read_registers(history.instruction_at(*trail.source)) & x86::set_of(x86::flags)) == 0)
      return;
    Diagnosis inner;
    follow_flags(searcher, *trail.source, inner);
    if (!inner.trail) return;
    diagnosis.trail = std::move(inner.trail);
  }
}

void diagnose_abort(Searcher& searcher, Diagnosis& diagnosis) {
  History& history = searcher.history;
  const std::vector<Level> levels = history.levels_at(diagnosis.point, max_reporting_levels);
  const auto name_of = [&](replay::FunctionId function) -> const std::string& {
    return history.code().functions[function].name;
  };
  std::optional<size_t> reporter;
  diagnosis.kind = Crash::Kind::sent;
  for (size_t level = 0; level < levels.size(); ++level) {
    if (!reports_failure(name_of(levels[level].function)) && !reports_failure(name_of(levels[level].entry)))
      continue;
    reporter = level;
    const std::string& name = name_of(levels[level].entry);
    diagnosis.kind = name.starts_with("__stack_chk_fail")              ? Crash::Kind::stack_smashed
                     : name_of(levels[level].function) == "__chk_fail" ? Crash::Kind::buffer_check
                                                                       : Crash::Kind::aborted;
  }
  if (!reporter) return;

  const size_t heap_level = searcher.heap.call_around(diagnosis.point).level;
  diagnosis.place_level = std::max(*reporter, heap_level) + 1;
  if (heap_level > *reporter) {
    diagnosis.kind = Crash::Kind::heap_check;
    if (check_released_block(searcher, diagnosis)) return;
    // Without the C library's symbols, the function that made the check cannot be told from those that report
    // it.
    if (name_of(levels[*reporter].entry).find("malloc_") == std::string::npos) return;
  }
  if (const std::optional<Point> call = find_start_of_report(history, diagnosis.point, *reporter)) {
    follow_last_test(searcher, *call, diagnosis);
  } else if (const TracedCall& thread = history.call_of(diagnosis.point);
             thread.has_memory && thread.dropped_instructions != 0) {
    // Printing a backtrace can take hundreds of millions of instructions.
    diagnosis.subject = Crash::Subject::tested;
    diagnosis.trail = Trail{.end = Origin::End::history_begins};
  }
}

}  // namespace weft::analysis::crashes
