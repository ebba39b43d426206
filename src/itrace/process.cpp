#include "itrace/process.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/proc.hpp"
#include "itrace/x86/remote_calls.hpp"
#include "itrace/x86/system_calls.hpp"

namespace weft::itrace {
namespace {

/// One debug register is kept for the dynamic loader's hook.
constexpr size_t max_entries = x86::max_breakpoints - 1;
/// Parked goroutines share this debug register when the others are taken. Its breakpoint is on `gogo` itself,
/// so it stops every switch between goroutines.
constexpr size_t gogo_slot = x86::max_breakpoints - 1;

Range range_of(const Module& module, std::string_view symbol) {
  const auto functions = module.binary->functions().all();
  const auto found = std::ranges::find(functions, symbol, &symbols::Function::symbol);
  if (found == functions.end()) return {};
  return {module.bias + found->address, module.bias + found->address + found->size};
}

/// Throws Error if translating would harm the thread.
void check_translatable(const Thread& thread) {
  if (thread.registers().is_32_bit()) throw Error(ENOTSUP, "the program is a 32-bit one");
  const TaskStatus status(thread.tid());
  if (status.text("x86_Thread_features").find("shstk") != std::string_view::npos) {
    throw Error(ENOTSUP, "the program has a shadow stack");
  }
  if (status.has_own_seccomp_filter()) {
    throw Error(ENOTSUP,
                "the program has a seccomp filter, which might kill it for the translator's system calls");
  }
}

}  // namespace

Process::Process(TracerContext& context, pid_t pid, pid_t tid, bool is_starting)
    : context_(context),
      pid_(pid),
      space_(tid, context.binaries, context.log, [this](Range range) { invalidate(range); }),
      stop_points_(space_, [this](Range range) { invalidate(range); }),
      trap_action_(space_, ignored_signals_),
      loader_hooks_until_ready_(is_starting ? 2 : 0) {}

void Process::locate(Thread* thread) {
  has_located_ = true;
  space_.refresh();
  stop_points_.remove_unmapped();
  std::erase_if(resolutions_,
                [&](const auto& entry) { return !space_.has_code_in({entry.first, entry.first + 1}); });
  const std::vector<Module> modules = space_.modules();
  const std::vector<Breakpoint> earlier = breakpoints(true);
  const std::vector<uint64_t> addresses =
      context_.function ? addresses_of(*context_.function, modules, thread) : std::vector<uint64_t>();
  entries_.clear();
  for (const uint64_t address : addresses) entries_.push_back({address, address});
  if (entries_.size() > max_entries) {
    context_.warn(
        fmt::format("'{}' has {} entry points, and only the first {} are watched; 'nm' shows them, and an "
                    "address picks one",
                    context_.options.function, entries_.size(), max_entries));
    entries_.resize(max_entries);
  }
  if (context_.until) {
    for (const uint64_t address : addresses_of(*context_.until, modules, thread))
      stop_points_.add(address).ends_call = true;
  }
  find_hooks(modules);
  if (gogo_.begin != 0) {
    for (EntryPoint& entry : entries_)
      entry.counted_at = x86::find_stack_check_end(space_, entry.address).value_or(entry.address);
  }
  if (watches_trap_action_) find_sigaction_calls(modules);
  if (breakpoints(true) != earlier) have_breakpoints_changed_ = true;
}

void Process::locate_at_attach() {
  locate(nullptr);
  has_located_ = resolutions_.empty();
}

std::vector<uint64_t> Process::addresses_of(Location& location, std::span<const Module> modules,
                                            Thread* thread) {
  std::vector<uint64_t> addresses;
  for (auto [address, is_resolver] : location.find(modules, &space_)) {
    if (is_resolver) {
      uint64_t& chosen = resolutions_[address];
      if (chosen == 0 && thread != nullptr) chosen = run_resolver(*thread, address);
      if (chosen != 0) address = chosen;
    }
    addresses.push_back(address);
  }
  return addresses;
}

uint64_t Process::run_resolver(Thread& thread, uint64_t address) {
  ignored_signals_.note(thread);
  thread.set_breakpoints({});
  return x86::RemoteCalls(thread, space_).call(address);
}

void Process::find_hooks(std::span<const Module> modules) {
  const bool is_static = std::ranges::none_of(modules, is_dynamic_loader);
  for (const Module& module : modules) {
    // The loader calls this empty function, for debuggers, around each change to the set of libraries.
    if (loader_hook_ == 0 && context_.function && (is_static || is_dynamic_loader(module)))
      loader_hook_ = range_of(module, "_dl_debug_state").begin;
    if (context_.function && module.binary->file().section(".go.buildinfo")) find_go_scheduler(module);
    if (!module.binary->file().section("weft_sites")) continue;
    context_.has_seen_tracepoints = true;
    for (const symbols::Function& function : module.binary->functions().all()) {
      if (function.symbol.starts_with("weft_detail_emit"))
        stop_points_.add(module.bias + function.address).needs_time = true;
    }
  }
  if (is_static) loader_hooks_until_ready_ = 0;
}

void Process::find_go_scheduler(const Module& module) {
  gogo_ = range_of(module, "gogo");
  if (gogo_.begin == 0) return;
  // A thread leaves its goroutine through mcall if that waits or yields, and through the other two if it is
  // preempted.
  for (const char* const name : {"runtime.mcall", "runtime.goschedImpl", "runtime.preemptPark"}) {
    if (const uint64_t address = range_of(module, name).begin)
      stop_points_.add(address).parks_goroutine = true;
  }
  if (const uint64_t address = range_of(module, "runtime.goexit1").begin)
    stop_points_.add(address).ends_goroutine = true;
}

void Process::find_sigaction_calls(std::span<const Module> modules) {
  sigaction_calls_.clear();
  for (const Module& module : modules) {
    if (is_dynamic_loader(module)) continue;
    const auto [calls, is_new] = context_.sigaction_calls.try_emplace(module.binary);
    if (is_new) calls->second = x86::find_sigaction_calls(module.binary->file());
    for (const uint64_t address : calls->second) sigaction_calls_.push_back(module.bias + address);
  }
}

void Process::watch_trap_action() {
  if (std::exchange(watches_trap_action_, true)) return;
  find_sigaction_calls(space_.modules());
  have_breakpoints_changed_ = true;
}

void Process::park(const x86::Goroutine& goroutine, std::unique_ptr<CallRecord> record) {
  const auto is_taken = [&](size_t slot) {
    return std::ranges::any_of(parked_, [&](const auto& entry) { return entry.second.slot == slot; });
  };
  size_t slot = std::min(entries_.size() + (loader_hook_ != 0 ? 1 : 0), gogo_slot);
  while (slot < gogo_slot && is_taken(slot)) ++slot;
  parked_[goroutine] = {std::move(record), slot};
  have_breakpoints_changed_ = true;
}

std::unique_ptr<CallRecord> Process::unpark(const Registers& registers) {
  if (!gogo_.contains(registers.ip())) return nullptr;
  auto entry = parked_.extract(x86::Goroutine::being_resumed(registers));
  if (entry.empty()) return nullptr;
  have_breakpoints_changed_ = true;
  return std::move(entry.mapped().record);
}

std::vector<std::unique_ptr<CallRecord>> Process::take_parked_calls() {
  std::vector<std::unique_ptr<CallRecord>> records;
  for (auto& [goroutine, parked] : std::exchange(parked_, {})) records.push_back(std::move(parked.record));
  return records;
}

std::optional<uint64_t> Process::handle_breakpoint(Thread& thread, uint64_t address) {
  if (std::ranges::count(sigaction_calls_, address) != 0) {
    trap_action_.note_change(thread.registers());
  } else if (address == loader_hook_) {
    // Resolvers can be called only once their library is relocated. That holds at the end of start-up, but
    // not yet when the loader reports a dlopen. A resolver then gets a breakpoint, and is run when the loader
    // calls it.
    const bool is_ready = loader_hooks_until_ready_ == 1;
    if (loader_hooks_until_ready_ > 0) --loader_hooks_until_ready_;
    locate(is_ready ? &thread : nullptr);
  } else if (const auto resolution = resolutions_.find(address);
             resolution != resolutions_.end() && resolution->second == 0) {
    resolution->second = run_resolver(thread, address);
    locate(nullptr);
    return std::nullopt;
  }
  for (const EntryPoint& entry : entries_) {
    if (address == entry.address || address == entry.counted_at) return entry.address;
  }
  return std::nullopt;
}

bool Process::counts_go_calls_at(uint64_t address) const {
  return gogo_.begin != 0 && std::ranges::any_of(entries_, [&](const EntryPoint& entry) {
           return address == breakpoint_address(entry);
         });
}

uint64_t Process::breakpoint_address(const EntryPoint& entry) const {
  return context_.is_skipping ? entry.counted_at : entry.address;
}

void Process::end_skipping() {
  const std::vector<Breakpoint> earlier = breakpoints(true);
  context_.is_skipping = false;
  if (breakpoints(true) != earlier) have_breakpoints_changed_ = true;
}

/// Each breakpoint keeps its index, since moving it to another debug register would briefly disarm it in a
/// running thread.
std::vector<Breakpoint> Process::breakpoints(bool with_entries) const {
  std::vector<Breakpoint> all;
  if (loader_hook_ != 0) all.push_back({loader_hook_});
  for (const EntryPoint& entry : entries_) all.push_back({with_entries ? breakpoint_address(entry) : 0});
  for (const uint64_t address : sigaction_calls_) all.push_back({address});
  all.resize(x86::max_breakpoints);
  for (const auto& [goroutine, parked] : parked_) {
    all[parked.slot] =
        parked.slot == gogo_slot ? Breakpoint{gogo_.begin} : Breakpoint{goroutine.written_on_resume(), true};
  }
  return all;
}

x86::Translator* Process::acquire_translator(Thread& thread) {
  if (!can_translate_) return nullptr;
  try {
    auto pooled = std::ranges::find(translators_, nullptr, &PooledTranslator::user);
    if (pooled == translators_.end()) {
      check_translatable(thread);
      const Options& options = context_.options;
      const x86::Logging logging = {options.records_memory, options.records_times, options.calls > 1};
      pooled = translators_.insert(
          pooled, {std::make_unique<x86::Translator>(thread, space_, stop_points_, context_.log, logging)});
    }
    pooled->user = &thread;
    return pooled->translator.get();
  } catch (const Error& error) {
    can_translate_ = false;
    context_.warn(fmt::format("single-stepping, which is thousands of times slower, because {}{}{}",
                              error.problem(), error.cause().empty() ? "" : ": ", error.cause()));
    return nullptr;
  }
}

void Process::release_translator(const x86::Translator* translator) {
  for (PooledTranslator& pooled : translators_) {
    if (pooled.translator.get() == translator) pooled.user = nullptr;
  }
}

void Process::step_if_sharing_with(const Process& other) {
  if (&other != this && other.has_translators() && other.translators_[0].translator->arena().is_in(space_))
    can_translate_ = false;
}

void Process::invalidate(Range range) {
  for (const PooledTranslator& pooled : translators_) {
    if (pooled.translator->invalidate(range) && pooled.user != nullptr) pooled.user->interrupt();
  }
}

void Process::remove_translators(Thread& thread) {
  if (translators_.empty() || std::ranges::any_of(translators_, &PooledTranslator::user)) return;
  try {
    check_translatable(thread);
  } catch (const Error&) {
    return;
  }
  for (const PooledTranslator& pooled : std::exchange(translators_, {}))
    pooled.translator->arena().unmap(thread, space_);
}

}  // namespace weft::itrace
