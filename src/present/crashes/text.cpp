#include "present/crashes/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/units.hpp"
#include "present/explain/places.hpp"
#include "present/text/escapes.hpp"

namespace weft::present {
namespace {

constexpr size_t max_brief_callers = 2;
constexpr size_t max_crash_stack_lines = 24;

/// Small numbers are more likely counts than addresses.
std::string describe_number(uint64_t number) {
  return number < 10 ? fmt::format("{}", number) : fmt::format("{:#x}", number);
}

/// With `size` 0, a number is taken to have 4 bytes if it fits them.
int64_t as_signed(uint64_t number, uint64_t size) {
  return size == 4 || (size == 0 && number <= UINT32_MAX) ? static_cast<int32_t>(number)
                                                          : static_cast<int64_t>(number);
}

/// Adds what it is as a negative number, or the text that its bytes spell, which shows an overflow at a
/// glance.
std::string describe_contents(uint64_t number, uint64_t size) {
  constexpr int64_t min_likely_number = -(1 << 27);
  if (const int64_t value = as_signed(number, size); value < 0 && value >= min_likely_number)
    return fmt::format("{:#x} ({})", number, value);
  std::string text;
  for (uint64_t rest = number; rest != 0; rest >>= 8) text += static_cast<char>(rest & 0xff);
  const bool is_text = text.size() >= 4 &&
                       std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; });
  return is_text ? fmt::format("{:#x} (\"{}\")", number, text) : describe_number(number);
}

std::string describe_range(const MemoryRange& range) {
  return range.variable.empty()
             ? fmt::format("{} at {:#x}", format_count_of(range.size, "byte"), range.address)
             : range.variable;
}

/// "8 bytes past the end of", for an address outside the block.
std::string describe_miss(const MemoryRange& block, uint64_t address) {
  if (address < block.address) return format_count_of(block.address - address, "byte") + " before";
  const uint64_t distance = address - block.address - block.size;
  return (distance == 0 ? "just" : format_count_of(distance, "byte")) + " past the end of";
}

/// "strcpy, called in set_name (user.c:14)"
std::string describe_innermost(const CallStack& stack) {
  const size_t place = stack.place.value_or(0);
  return (place != 0 ? stack.user[place - 1].function + ", called in " : "") +
         describe_frame(stack.user[place]);
}

/// "strcpy, called in set_name (user.c:14) from main (user.c:30)"
std::string describe_briefly(const Execution& execution) {
  const std::vector<StackFrame>& frames = execution.stack.user;
  if (frames.empty()) return "code that the trace does not name";
  const size_t place = execution.stack.place.value_or(0);
  std::string text = describe_innermost(execution.stack);
  // A library's templates can lie between two of the program's functions.
  for (size_t index = execution.stack.caller.value_or(place + 1), count = 0;
       index < frames.size() && count < max_brief_callers; ++index) {
    const std::string& callee = frames[count == 0 ? place : index - 1].function;
    if (callee == "main" || callee.ends_with("::main") || frames[index].module != frames[place].module) break;
    if (frames[index].function == callee) continue;
    text += " from " + describe_frame(frames[index]);
    ++count;
  }
  return text;
}

class OriginPrinter {
 public:
  OriginPrinter(Output& output, bool has_stacks) : output_(output), has_stacks_(has_stacks) {}

  void put(size_t indent, std::string_view line) {
    output_.put_spaces(indent);
    output_.put_line(plain(line));
  }

  void put_source(size_t indent, const Execution& execution) {
    if (execution.source.empty() || !execution.stack.place) return;
    put(indent, fmt::format("{}  {}", execution.stack.user[*execution.stack.place].line, execution.source));
  }

  /// The frames of a recursion share a line.
  void put_stack(size_t indent, const Execution& execution, size_t max_lines) {
    const std::vector<StackFrame>& frames = execution.stack.user;
    size_t index = 0;
    for (size_t lines = 0; index < frames.size() && lines < max_lines; ++lines) {
      const std::string text = describe_frame(frames[index]);
      const size_t first = index;
      while (index < frames.size() && describe_frame(frames[index]) == text) ++index;
      put(indent, index - first > 1 ? fmt::format("{}, {} times", text, index - first) : text);
    }
    if (index < frames.size() || execution.is_stack_cut) put(indent, "(cut short)");
  }

  void put_execution(size_t indent, std::string_view verb, const Execution& execution) {
    put(indent, fmt::format("{} {}, in thread {}", verb, describe_briefly(execution), execution.tid));
    put_source(indent + 4, execution);
    if (has_stacks_) put_stack(indent + 4, execution, SIZE_MAX);
  }

  void put_freed(const FreedBlock& freed) {
    constexpr std::string_view uses[] = {"read in", "written in", "freed again by", "called in"};
    put(0, fmt::format(
               "{}: the block {}at {:#x} was",
               freed.use == FreedBlock::Use::free ? "A double free" : "A use after free",
               freed.block.size != 0 ? fmt::format("of {} ", format_count_of(freed.block.size, "byte")) : "",
               freed.block.address));
    if (freed.allocated) put_execution(2, "allocated by", *freed.allocated);
    put_execution(2, "freed by", freed.freed);
    put_execution(2, fmt::format("and then {}", uses[static_cast<size_t>(freed.use)]), freed.used);
    output_.end_line();
  }

  void put_stray(const StrayAccess& stray) {
    using Kind = StrayAccess::Kind;
    const std::string range = describe_range(stray.range);
    const std::string block = fmt::format("the block of {} at {:#x}",
                                          format_count_of(stray.object.size, "byte"), stray.object.address);
    switch (stray.kind) {
      case Kind::outside_block:
        put(0, fmt::format("A {} out of bounds, {} {}, which was", stray.is_write ? "write" : "read",
                           describe_miss(stray.object, stray.range.address), block));
        break;
      case Kind::unset_block:
        put(0, fmt::format("A read of memory that was never set, at offset {} of {}, which was",
                           stray.range.address - stray.object.address, block));
        break;
      case Kind::unset_local:
        put(0,
            fmt::format("A read of memory that was never set: {} had only what an earlier call left on the "
                        "stack, and was",
                        range));
        break;
      case Kind::after_return:
        put(0, fmt::format("A use after return: the address of {} was", describe_range(stray.object)));
        break;
    }
    const bool has_returned = stray.kind == Kind::after_return;
    if (stray.made) put_execution(2, has_returned ? "taken in" : "allocated by", *stray.made);
    const std::string_view lead = has_returned ? "and after that call had returned, "
                                  : stray.made ? "and then "
                                               : "";
    put_execution(2, fmt::format("{}{} in", lead, stray.is_write ? "written" : "read"), stray.used);
    output_.end_line();
  }

  /// `subject` begins a sentence.
  void put_origin(const Origin& origin, const std::string& subject, std::optional<uint64_t> value) {
    if (origin.freed) put_freed(*origin.freed);
    if (origin.stray) put_stray(*origin.stray);
    if (!origin.stores.empty()) {
      put(0, subject + (origin.stores.size() == 1 ? " comes from this store:"
                                                  : " passed through these stores, the latest first:"));
      for (const Store& store : origin.stores) put_store(store);
      if (origin.omitted_stores != 0)
        put(2, fmt::format("and {} more, mostly repeats of these", format_count(origin.omitted_stores)));
    }
    const std::string it = origin.stores.empty() ? subject : "It";
    if (origin.returning_call) {
      if (!origin.stores.empty()) value = origin.stores.back().value;
      const std::string change =
          origin.returned_value && (!value || as_signed(*origin.returned_value, 0) != as_signed(*value, 0))
              ? fmt::format(" comes from {}, which", describe_number(*origin.returned_value))
              : "";
      put_execution(0,
                    fmt::format("{}{} was returned by {}, called in", it, change, origin.returning_function),
                    *origin.returning_call);
      // How a library came to its result is of no interest.
      const bool is_of_library = origin.source && origin.source->stack.place.value_or(0) != 0;
      if (is_of_library && origin.end != Origin::End::allocated && origin.end != Origin::End::kernel) return;
    }
    put_end(origin, origin.returning_call ? "It" : it);
  }

 private:
  void put_store(const Store& store) {
    const std::string where = describe_range(store.range);
    put(2, store.value ? fmt::format("{} = {}", where, describe_contents(*store.value, store.range.size))
                       : where);
    put_execution(6, "by", store.at);
    const MemoryRange& written = store.written;
    if (written.address != store.range.address || written.size != store.range.size)
      put(6,
          fmt::format("which wrote {}{} from {}", store.may_have_written_more ? "at least " : "",
                      format_count_of(written.size, "byte"),
                      written.variable.empty() ? fmt::format("{:#x}", written.address) : written.variable));
    if (store.overrun_allocation)
      put(6, fmt::format("{} a block of {}, allocated by {}",
                         store.range.address < store.overrun_block.address ? "before the start of"
                                                                           : "past the end of",
                         format_count_of(store.overrun_block.size, "byte"),
                         describe_briefly(*store.overrun_allocation)));
    if (store.overwritten)
      put(6, fmt::format("over {}, stored by {}", describe_number(store.overwritten_value),
                         describe_briefly(*store.overwritten)));
  }

  void put_end(const Origin& origin, const std::string& it) {
    const auto put_at_source = [&](const std::string& words) {
      if (origin.source) put_execution(0, words, *origin.source);
    };
    const std::string cut =
        origin.is_history_cut ? " Older instructions were dropped; a larger --last keeps more." : "";
    const std::string range = describe_range(origin.range);
    const std::string reading = origin.source ? fmt::format("{} comes from a read of {}. ", it, range) : "";
    switch (origin.end) {
      case Origin::End::constant:
        return put_at_source(it + " began as a constant in");
      case Origin::End::computed:
        return put_at_source(
            fmt::format("{} was computed by `{}` in", it, origin.source ? origin.source->instruction : ""));
      case Origin::End::allocated:
        if (!origin.returning_call) put_at_source(it + " began as the result of");
        if (origin.range.address != 0 && origin.range.size != 0)
          put(0, fmt::format("That block has {}, from {:#x}.", format_count_of(origin.range.size, "byte"),
                             origin.range.address));
        return;
      case Origin::End::kernel:
        return put_at_source(it + " came from the kernel, in");
      case Origin::End::no_store:
        if (origin.is_initial)
          return put(0,
                     fmt::format("{}The history ends here: nothing has written {} since the program started, "
                                 "so that is its initial value.",
                                 reading, origin.source ? "there" : range));
        return put(0, fmt::format("{}The history ends here: nothing in it wrote {}.{}", reading,
                                  origin.source ? "there" : range, cut));
      case Origin::End::unseen_store:
        return put(0, reading +
                          "Who wrote that is unknown: the history's last store there had another value. "
                          "Untraced code, another process "
                          "or a new mapping changed it.");
      case Origin::End::unordered:
        put(0, fmt::format(
                   "{}The order of these stores, by different threads or beside that read, is not known:",
                   reading));
        for (const Store& store : origin.rivals) put_store(store);
        return;
      case Origin::End::history_begins:
        return put(0, fmt::format(
                          "{} was in a register when the thread's history began, so the history ends here.{}",
                          it, cut));
      case Origin::End::gap:
        return put(
            0, it + " was in a register after code that was not traced, so where it came from is unknown.");
      case Origin::End::read_only:
        return put(0, it + " began as a constant in read-only data, such as a string literal.");
      case Origin::End::freed:
        return put(0, it + " is the allocator's own data, which it keeps in a block that has been freed.");
    }
  }

  Output& output_;
  bool has_stacks_;
};

std::string describe_failure(const Crash& crash) {
  const std::string address = crash.address ? fmt::format("{:#x}", *crash.address) : "an invalid address";
  const auto address_that_is_not = [&](std::string_view right) {
    if (crash.is_misaligned) return address + ", which is not aligned as the instruction needs";
    if (crash.is_unbacked)
      return address + ", which is mapped, but is past the end of its file or has no storage";
    return crash.is_protected ? fmt::format("{}, which is mapped but not {}", address, right) : address;
  };
  switch (crash.kind) {
    case Crash::Kind::bad_read:
      return "a read of " + address_that_is_not("readable");
    case Crash::Kind::bad_write:
      return "a write to " + address_that_is_not("writable");
    case Crash::Kind::bad_jump:
      return "a call or jump to " + address_that_is_not("executable");
    case Crash::Kind::bad_return:
      return "a return to " + address_that_is_not("executable");
    case Crash::Kind::stack_overflow:
      return fmt::format("a stack overflow, {} deep", format_count_of(crash.depth, "call"));
    case Crash::Kind::division:
      if (!crash.value) return "a division by zero, or one whose result is too large";
      return crash.value == 0U ? "a division by zero" : "a division whose result is too large";
    case Crash::Kind::illegal_instruction:
      return "an illegal instruction";
    case Crash::Kind::aborted:
      return "the program stopped itself";
    case Crash::Kind::stack_smashed:
      return "the stack's guard was overwritten";
    case Crash::Kind::heap_check:
      return "one of the allocator's checks failed";
    case Crash::Kind::sent:
      return "the signal was sent to it";
    case Crash::Kind::buffer_check:
      return "the C library stopped a buffer overflow";
    case Crash::Kind::unknown:
      break;
  }
  return crash.address ? "at the address " + address : "";
}

}  // namespace

std::string signal_name(int signal) {
  const char* const name = ::sigabbrev_np(signal);
  return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", signal);
}

void put_text_crash(Output& output, const Crash& crash, bool has_stacks) {
  OriginPrinter printer(output, has_stacks);
  const std::string failure = describe_failure(crash);
  printer.put(0, fmt::format("{} crashed with {}{}{}",
                             crash.at.tid != 0 ? fmt::format("Thread {}", crash.at.tid)
                                               : fmt::format("Process {}", crash.pid),
                             signal_name(crash.signal), failure.empty() ? "" : ": ", failure));
  const CallStack& stack = crash.at.stack;
  if (stack.place) printer.put(2, "in " + describe_innermost(stack));
  printer.put_source(6, crash.at);
  if (!crash.at.instruction.empty())
    printer.put(2, fmt::format("at instruction {}: {}", crash.at.index, crash.at.instruction));
  if (!stack.user.empty()) {
    printer.put(2, "with the stack");
    printer.put_stack(6, crash.at, has_stacks ? SIZE_MAX : max_crash_stack_lines);
  }
  if (crash.recursion) printer.put_execution(0, "The recursion began in", *crash.recursion);
  if (!crash.has_memory) {
    output.put_line(fmt::format(
        "To see {}where a bad value came from, run the program under 'weft itrace --memory --last 100M'.",
        stack.user.empty() ? "its line, and " : ""));
  }
  if (!crash.origin) return;
  output.end_line();
  if (crash.subject == Crash::Subject::tested && !crash.test)
    return printer.put(0,
                       "The history begins after the test that failed. Older instructions were dropped; a "
                       "larger --last keeps more.");
  if (crash.test) printer.put_execution(0, "The last test before that was in", *crash.test);
  if (crash.detour) {
    const bool is_return = crash.subject == Crash::Subject::return_address;
    printer.put_execution(
        0, fmt::format("Before that, a {} went to the wrong code in", is_return ? "return" : "call"),
        *crash.detour);
  }
  constexpr std::string_view subjects[] = {"The pointer",        "The index",   "The target",
                                           "The return address", "The divisor", "The tested value",
                                           "The block's header", "The length",  "The stack pointer"};
  std::string subject(subjects[static_cast<size_t>(crash.subject)]);
  if (crash.value) {
    const bool is_number =
        crash.subject == Crash::Subject::tested || crash.subject == Crash::Subject::divisor;
    subject += crash.subject == Crash::Subject::index || crash.subject == Crash::Subject::length
                   ? fmt::format(", {},", static_cast<int64_t>(*crash.value))
                   : fmt::format(", {},", describe_contents(*crash.value, is_number ? 0 : 8));
  }
  const Origin& origin = *crash.origin;
  printer.put_origin(origin, subject, crash.value);
  const bool has_freed_block = crash.kind == Crash::Kind::heap_check &&
                               crash.subject == Crash::Subject::pointer &&
                               origin.end == Origin::End::allocated && origin.range.address != 0;
  if (has_freed_block && crash.value > origin.range.address)
    printer.put(0, fmt::format("What was freed is not the start of that block, but {} further on.",
                               format_count_of(*crash.value - origin.range.address, "byte")));
}

void put_text_origin(Output& output, const ValueOrigin& origin, bool has_stacks) {
  OriginPrinter printer(output, has_stacks);
  std::string subject = "The value of " + describe_range(origin.asked);
  if (origin.value) subject += fmt::format(", {},", describe_contents(*origin.value, origin.asked.size));
  printer.put_origin(origin, subject, origin.value);
}

}  // namespace weft::present
