#include "analysis/crashes/window.hpp"

#include <algorithm>

#include "analysis/instructions/call_counter.hpp"

namespace weft::analysis::crashes {

std::optional<Window::Step::Kind> Window::kind_at(const replay::Cursor& cursor) {
  if (cursor.is_block()) return Step::Kind::block;
  switch (cursor.marker()) {
    case replay::Marker::signal:
      return Step::Kind::signal;
    case replay::Marker::gap:
      return Step::Kind::gap;
    case replay::Marker::fault:
      return Step::Kind::fault;
    case replay::Marker::memory:
      return Step::Kind::memory;
    default:
      return std::nullopt;
  }
}

Window::Window(replay::Log& log, const TracedCall& call, size_t frame, Window* spare) {
  if (spare != nullptr) {
    (steps = std::move(spare->steps)).clear();
    (accesses = std::move(spare->accesses)).clear();
    (values = std::move(spare->values)).clear();
    (activations = std::move(spare->activations)).resize(1);
    activations[0] = {};
  }
  const replay::Code& code = log.code();
  const replay::FrameHeader& header = log.path_of(call)[frame].header;
  replay::Cursor cursor(log, call, replay::Cursor::OneFrame{frame});
  first_index = cursor.index();
  times_ns.push_back(static_cast<int64_t>(header.time_ns));
  // Growing these would take a third of the time.
  const size_t expected = std::min<size_t>(header.instructions, 1 << 22);
  steps.reserve(expected / 3);
  accesses.reserve(expected / 2);
  std::vector<uint64_t> function_addresses;
  function_addresses.reserve(code.functions.size());
  for (const replay::Function& function : code.functions) function_addresses.push_back(function.address);
  replay::Callers callers;
  std::vector<uint32_t> chain = {0};
  bool may_differ = false;
  const replay::Block* previous = nullptr;
  // Returns the kind of the step, if the cursor is at one.
  const auto follow = [&](const replay::Cursor& at) {
    const std::optional<Step::Kind> kind = kind_at(at);
    if (!kind) {
      may_differ |= at.marker() == replay::Marker::stack || at.marker() == replay::Marker::callers;
      return kind;
    }
    const uint32_t activation = chain.back();
    follow_callers(callers.sites(), std::exchange(may_differ, false), chain);
    if (at.block() != nullptr && at.block()->address == function_addresses[at.block()->function])
      enter_function(code, chain.back() == activation ? previous : nullptr, *at.block(), chain.back());
    previous = kind == Step::Kind::block ? at.block() : nullptr;
    return kind;
  };

  // A frame can begin anywhere, so the calls that were made just before it are followed too. Only the frames
  // of a trace with memory are sure to list their callers.
  constexpr uint64_t lead_instructions = 200'000;
  const uint64_t lead = first_index - std::min(first_index - call.first_index, lead_instructions);
  for (replay::Cursor earlier(log, call, call.has_memory ? lead : 0);
       frame != 0 && earlier.next() && earlier.index() < first_index;) {
    callers.follow(earlier);
    if (earlier.index() >= lead) follow(earlier);
  }

  while (cursor.next()) {
    callers.follow(cursor);
    const std::optional<Step::Kind> kind = follow(cursor);
    if (!kind) {
      if (cursor.marker() == replay::Marker::time) times_ns.push_back(cursor.time_ns());
      continue;
    }
    if (const std::optional<Fault> fault = kind == Step::Kind::fault ? cursor.fault() : std::nullopt)
      faults.emplace_back(steps.size(), *fault);
    // A copy of a temporary would wait for the stores of its parts.
    Step& step = steps.emplace_back();
    step.block = cursor.block();
    step.index = static_cast<uint32_t>(cursor.index() - first_index);
    step.first_access = static_cast<uint32_t>(accesses.size());
    step.activation = chain.back();
    step.depth = cursor.depth();
    step.reading = static_cast<uint32_t>(times_ns.size() - 1);
    step.kind = *kind;
    step.is_short_gap =
        kind == Step::Kind::gap && cursor.operands()[0] == static_cast<uint32_t>(replay::GapReason::vdso);
    add_accesses(cursor.accesses());
  }
  steps.push_back({.index = header.instructions,
                   .first_access = static_cast<uint32_t>(accesses.size()),
                   .activation = chain.back(),
                   .depth = steps.empty() ? header.depth : steps.back().depth,
                   .reading = static_cast<uint32_t>(times_ns.size() - 1),
                   .kind = Step::Kind::end});
}

/// `chain` has the activations that are open, outermost first. Unless `may_differ`, only its end has changed.
void Window::follow_callers(std::span<const replay::CallSite> sites, bool may_differ,
                            std::vector<uint32_t>& chain) {
  size_t kept = may_differ ? 0 : std::min(sites.size(), chain.size() - 1);
  while (kept < sites.size() && kept + 1 < chain.size() && activations[chain[kept + 1]].site == sites[kept])
    ++kept;
  chain.resize(kept + 1);
  for (const replay::CallSite& site : sites.subspan(kept)) {
    const uint64_t hash = (activations[chain.back()].hash + site.return_address + 1) * 0x9e3779b97f4a7c15;
    activations.push_back({site, hash, chain.back()});
    chain.push_back(static_cast<uint32_t>(activations.size() - 1));
  }
}

/// `jump` is the block before, if that was of the same activation.
void Window::enter_function(const replay::Code& code, const replay::Block* jump, const replay::Block& block,
                            uint32_t& activation) {
  const replay::Function& function = code.function_of(block);
  if (activations[activation].entry == none && !is_stub(function.name))
    activations[activation].entry = block.function;
  // The dynamic loader is reached from a part of the PLT that has no name.
  if (jump == nullptr || function.name.starts_with("_dl_runtime_resolve")) return;
  const replay::Function& jumper = code.function_of(*jump);
  if (jumper.whole == function.whole || is_stub(jumper.name)) return;
  Activation successor = activations[activation];
  successor.jumper = std::exchange(activation, static_cast<uint32_t>(activations.size()));
  successor.jump = jump;
  activations.push_back(successor);
}

void Window::add_accesses(std::span<const MemoryAccess> added) {
  for (const MemoryAccess& access : added) {
    const bool has_value = access.value.size() == access.size && values.size() + access.size < none;
    accesses.emplace_back() = {access.address,
                               access.size,
                               has_value ? static_cast<uint32_t>(values.size()) : none,
                               access.instruction,
                               access.kind == MemoryAccess::Kind::write,
                               access.is_by_kernel};
    if (!has_value) continue;
    uint8_t* const to = values.make_room(access.size);
    access.size == sizeof(uint64_t) ? std::memcpy(to, access.value.data(), sizeof(uint64_t))
                                    : std::memcpy(to, access.value.data(), access.size);
    values.grow(access.size);
  }
}

std::optional<uint64_t> Window::value_of(const Access& access, uint64_t address, uint64_t size) const {
  if (access.value == none) return std::nullopt;
  uint64_t number = 0;
  std::memcpy(&number, values.data() + access.value + (address - access.address), size);
  return number;
}

}  // namespace weft::analysis::crashes
