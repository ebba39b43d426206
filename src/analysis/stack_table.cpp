#include "analysis/stack_table.hpp"

#include "analysis/kernel_work.hpp"
#include "analysis/probed_calls.hpp"
#include "model/addresses.hpp"
#include "model/meaning.hpp"
#include "unwind/stack_record.hpp"

namespace weft::analysis {
namespace {

uint64_t hash_of(const RawStack& stack) {
  auto hash = static_cast<uint64_t>(stack.pid);
  for (const std::vector<uint64_t>* addresses : {&stack.user, &stack.kernel}) {
    for (const uint64_t address : *addresses) hash = std::rotl(hash, 5) * 0x9e3779b97f4a7c15 + address;
  }
  for (const std::string* name : {&stack.file, &stack.peer})
    hash += name->empty() ? 0 : std::hash<std::string>()(*name);
  return hash;
}

}  // namespace

void RawStack::assign_user(const Event& event) {
  trace = event.trace();
  time_ns = event.time_ns();
  model::copy_addresses(event.user_stack(), user);
  const Field* const flags = model::meaning_of(event.type()).user_stack_flags;
  is_user_cut = !user.empty() && flags != nullptr && (event.value(*flags).bits() & unwind::stack_cut) != 0;
  pid = user.empty() ? 0 : event.pid().value_or(0);
}

void RawStack::assign_kernel(const Event& event) {
  trace = event.trace();
  model::copy_addresses(event.kernel_stack(), kernel);
}

StackTable::StackTable(Symbolizer& symbolizer)
    : symbolizer_(symbolizer), entries_(1), probed_calls_(std::make_unique<ProbedCalls>()) {}
StackTable::StackTable(StackTable&&) noexcept = default;
StackTable::~StackTable() = default;

StackId StackTable::add(const RawStack* stack) {
  if (stack == nullptr || stack->empty()) return no_stack;
  // The same addresses mean other code once a library has been replaced.
  const uint64_t hash =
      hash_of(*stack) +
      (stack->user.empty() ? 0 : symbolizer_.mapping_changes(stack->trace, stack->pid, stack->time_ns));
  for (auto [place, end] = ids_by_hash_.equal_range(hash); place != end; ++place) {
    if (entries_[place->second].is_same_place(*stack)) return place->second;
  }
  entries_.push_back(*stack);
  return ids_by_hash_.emplace(hash, static_cast<StackId>(entries_.size() - 1))->second;
}

StackId StackTable::add_user(const Event& event) {
  latest_user_.assign_user(event);
  return add(&latest_user_);
}

StackId StackTable::within_call(StackId id, const std::string& function) {
  if (function.empty() || id == no_stack) return id;
  const auto [place, is_new] =
      ids_by_call_.try_emplace({id, function}, static_cast<StackId>(entries_.size()));
  if (is_new) {
    entries_.emplace_back();
    calls_.emplace(place->second, &place->first);
  }
  return place->second;
}

StackId StackTable::interrupt_of(StackId id) {
  if (const auto call = calls_.find(id); call != calls_.end()) id = call->second->first;
  const std::span<const Frame> frames = named(id).kernel;
  RawStack stack = {.trace = entries_.at(id).trace};
  for (const Frame& frame : frames.first(count_interrupt_frames(frames))) {
    if (!frame.is_inlined) stack.kernel.push_back(frame.address);
  }
  return add(&stack);
}

const NamedStack& StackTable::named(StackId id) {
  const auto [place, is_new] = named_.try_emplace(id);
  if (const auto call = is_new ? calls_.find(id) : calls_.end(); call != calls_.end()) {
    NamedStack& stack = place->second;
    stack = named(call->second->first);
    probed_calls_->mark(stack, call->second->second);
    return stack;
  }
  if (is_new && id != no_stack) {
    const RawStack& raw = entries_.at(id);
    const auto user = symbolizer_.user_frames(raw.trace, raw.pid, raw.time_ns, raw.user);
    const auto kernel = symbolizer_.kernel_frames(raw.trace, raw.kernel);
    place->second = {
        {user.begin(), user.end()}, {kernel.begin(), kernel.end()}, raw.is_user_cut, raw.file, raw.peer};
  }
  return place->second;
}

std::string_view StackTable::futex_variable(StackId id, uint64_t address) {
  constexpr size_t max_recent_variables = 16'384;
  if (const auto call = calls_.find(id); call != calls_.end()) id = call->second->first;
  if (recent_variables_.size() == max_recent_variables) recent_variables_.clear();
  const auto [place, is_new] = recent_variables_.try_emplace({id, address});
  if (!is_new || id == no_stack) return place->second;
  const RawStack& raw = entries_.at(id);
  const std::string_view name = symbolizer_.variable_at(raw.trace, raw.pid, raw.time_ns, raw.user, address);
  // The C++ library has a table of futexes that stand in for the program's own variables.
  return place->second = name.starts_with("std::") ? std::string_view() : name;
}

std::span<const Frame> StackTable::kernel_frames(const RawStack& stack) {
  return symbolizer_.kernel_frames(stack.trace, stack.kernel);
}

}  // namespace weft::analysis
