#include "itrace/process.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/proc.hpp"
#include "itrace/x86/remote_calls.hpp"

namespace weft::itrace {
namespace {

/// One debug register is for the loader.
constexpr size_t max_entries = x86::max_breakpoints - 1;

uint64_t address_of(const Module& module, std::string_view symbol) {
  const auto functions = module.binary->functions().all();
  const auto found = std::ranges::find(functions, symbol, &symbols::Function::symbol);
  return found != functions.end() ? module.bias + found->address : 0;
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

Process::Process(Shared& shared, pid_t pid, pid_t tid, bool is_starting)
    : shared_(shared),
      pid_(pid),
      space_(tid, shared.binaries, shared.log, [this](Range range) { forget(range); }),
      checkpoints_(space_, [this](Range range) { forget(range); }),
      reports_until_ready_(is_starting ? 2 : 0) {}

void Process::locate(Thread* thread) {
  has_located_ = true;
  space_.refresh();
  checkpoints_.remove_unmapped();
  std::erase_if(resolutions_,
                [&](const auto& entry) { return !space_.has_code_in({entry.first, entry.first + 1}); });
  const std::vector<Module> modules = space_.modules();
  const std::vector<uint64_t> earlier = breakpoints(true);
  entries_ = addresses_of(shared_.function, modules, thread);
  if (entries_.size() > max_entries) {
    shared_.warn(
        fmt::format("'{}' has {} entry points, and only the first {} are watched; 'nm' shows them, and an "
                    "address picks one",
                    shared_.function.text(), entries_.size(), max_entries));
    entries_.resize(max_entries);
  }
  if (shared_.until) {
    for (const uint64_t address : addresses_of(*shared_.until, modules, thread))
      checkpoints_.add(address).ends_call = true;
  }
  find_hooks(modules);
  if (breakpoints(true) != earlier) have_breakpoints_changed_ = true;
}

std::vector<uint64_t> Process::addresses_of(Location& location, std::span<const Module> modules,
                                            Thread* thread) {
  std::vector<uint64_t> addresses;
  for (auto [address, is_resolver] : location.find(modules, &space_)) {
    if (is_resolver) {
      uint64_t& chosen = resolutions_[address];
      if (chosen == 0 && thread != nullptr) chosen = ask_resolver(*thread, address);
      if (chosen != 0) address = chosen;
    }
    addresses.push_back(address);
  }
  return addresses;
}

uint64_t Process::ask_resolver(Thread& thread, uint64_t address) {
  ignored_signals_.note(thread);
  thread.set_breakpoints({});
  return x86::RemoteCalls(thread, space_).call(address);
}

void Process::find_hooks(std::span<const Module> modules) {
  const bool is_static = std::ranges::none_of(modules, is_dynamic_loader);
  for (const Module& module : modules) {
    // The loader calls this empty function, for debuggers, around each change to the set of libraries.
    if (loader_hook_ == 0 && (is_static || is_dynamic_loader(module)))
      loader_hook_ = address_of(module, "_dl_debug_state");
    if (!module.binary->file().section("weft_sites")) continue;
    shared_.has_seen_tracepoints = true;
    for (const symbols::Function& function : module.binary->functions().all()) {
      if (function.symbol.starts_with("weft_detail_emit"))
        checkpoints_.add(module.bias + function.address).needs_time = true;
    }
  }
  if (is_static) reports_until_ready_ = 0;
}

bool Process::handle_breakpoint(Thread& thread, uint64_t address) {
  if (address == loader_hook_) {
    // A library that is opened later has not been relocated yet, so its resolvers are left to be called
    // first.
    const bool is_ready = reports_until_ready_ == 1;
    if (reports_until_ready_ > 0) --reports_until_ready_;
    locate(is_ready ? &thread : nullptr);
  } else if (const auto resolution = resolutions_.find(address);
             resolution != resolutions_.end() && resolution->second == 0) {
    resolution->second = ask_resolver(thread, address);
    locate(nullptr);
    return false;
  }
  return std::ranges::count(entries_, address) != 0;
}

std::vector<uint64_t> Process::breakpoints(bool with_entries) const {
  std::vector<uint64_t> addresses;
  if (loader_hook_ != 0) addresses.push_back(loader_hook_);
  if (with_entries) addresses.insert(addresses.end(), entries_.begin(), entries_.end());
  return addresses;
}

x86::Translator* Process::lend_translator(Thread& thread) {
  if (!can_translate_) return nullptr;
  try {
    auto loan = std::ranges::find(loans_, nullptr, &Loan::borrower);
    if (loan == loans_.end()) {
      check_translatable(thread);
      loan =
          loans_.insert(loan, {std::make_unique<x86::Translator>(thread, space_, checkpoints_, shared_.log)});
    }
    loan->borrower = &thread;
    return loan->translator.get();
  } catch (const Error& error) {
    can_translate_ = false;
    shared_.warn(fmt::format("single-stepping, which is thousands of times slower, because {}{}{}",
                             error.problem(), error.cause().empty() ? "" : ": ", error.cause()));
    return nullptr;
  }
}

void Process::take_back(const x86::Translator* translator) {
  for (Loan& loan : loans_) {
    if (loan.translator.get() == translator) loan.borrower = nullptr;
  }
}

void Process::forget(Range range) {
  for (const Loan& loan : loans_) {
    if (loan.translator->forget(range) && loan.borrower != nullptr) loan.borrower->interrupt();
  }
}

void Process::remove_translators(Thread& thread) {
  if (loans_.empty() || std::ranges::any_of(loans_, &Loan::borrower)) return;
  try {
    check_translatable(thread);
  } catch (const Error&) {
    return;
  }
  for (const Loan& loan : std::exchange(loans_, {})) loan.translator->arena().unmap(thread, space_);
}

}  // namespace weft::itrace
