#include "capture/contexts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "capture/perf/counters.hpp"

namespace weft::capture {
namespace {

constexpr std::array state_names = {"preemptible", "need_reschedule", "migratable", "interruptible"};

template <class Item>
void add_once(std::vector<Item>& items, const Item& item) {
  if (std::ranges::find(items, item) == items.end()) items.push_back(item);
}

}  // namespace

void Contexts::add(const std::string& name) {
  std::string_view rest = name;
  if (name == "callstack-kernel") {
    has_kernel_stack = true;
  } else if (name == "callstack-user") {
    has_user_stack = true;
  } else if (const auto* const state = std::ranges::find(state_names, name); state != state_names.end()) {
    add_once(states, static_cast<KernelState>(state - state_names.begin()));
  } else if (take_prefix(rest, "perf:")) {
    const bool is_per_cpu = take_prefix(rest, "cpu:");
    if (!is_per_cpu) take_prefix(rest, "thread:");
    find_counter(std::string(rest));
    add_once(counters, {std::string(rest), is_per_cpu});
  } else if (name != "pid" && name != "vpid" && name != "tid" && name != "vtid" && name != "procname" &&
             name != "cpu_id") {
    // Those names are accepted and ignored, as every event has them.
    throw Error(EINVAL, fmt::format("'{}' is not a context", name), suggest_names(name, context_names()),
                "choose from callstack-user, callstack-kernel, preemptible, need_reschedule, migratable, "
                "interruptible and perf:thread:COUNTER");
  }
}

std::vector<std::string> context_names() {
  std::vector<std::string> names = {"callstack-user", "callstack-kernel"};
  names.insert(names.end(), state_names.begin(), state_names.end());
  return names;
}

const char* name_of(KernelState state) { return state_names.at(static_cast<size_t>(state)); }

bool is_in_state(KernelState state, uint8_t flags, uint8_t preempt_count) {
  constexpr uint8_t interrupts_off = 0x01;
  constexpr uint8_t needs_reschedule = 0x04;
  constexpr uint8_t in_interrupt = 0x08 | 0x10 | 0x40;
  // The count's low half is of preempt_disable(), and its high half of migrate_disable().
  switch (state) {
    case KernelState::preemptible:
      return (preempt_count & 0x0f) == 0 && (flags & (interrupts_off | in_interrupt)) == 0;
    case KernelState::need_reschedule:
      return (flags & needs_reschedule) != 0;
    case KernelState::migratable:
      return preempt_count >> 4 == 0;
    case KernelState::interruptible:
      return (flags & interrupts_off) == 0;
  }
  return false;
}

}  // namespace weft::capture
