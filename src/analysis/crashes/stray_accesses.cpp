#include "analysis/crashes/stray_accesses.hpp"

#include <algorithm>

namespace weft::analysis::crashes {
namespace {

using StrayKind = StrayAccess::Kind;

/// Each may take another search of the history.
constexpr int max_followed_pointers = 6;
constexpr size_t max_pointer_trail_steps = 2000;

class StrayFinder {
 public:
  StrayFinder(Searcher& searcher, Places& places)
      : searcher_(searcher), history_(searcher.history), places_(places) {}

  /// `store` is the one that the load read, or null if the history has none.
  std::optional<StrayAccess> check(const Load& load, const FoundStore* store) {
    const Point point = *load.point;
    if (!is_made_by_program(load)) return std::nullopt;
    const std::optional<Trail> pointer = follow({point, load.address});
    if (pointer && pointer->end == Origin::End::allocated) return check_block(load, store, *pointer);
    if (store == nullptr) return std::nullopt;
    if (pointer && pointer->frame && is_reused_at(store->point, *pointer->frame, load.address) &&
        (point.thread != store->point.thread || !is_on_stack(*pointer->frame, 0, point)))
      return after_return(point, false, load, *pointer);

    const std::optional<size_t> owner =
        point.thread == store->point.thread ? places_.find_owner(point, load.address) : std::nullopt;
    if (!owner) return std::nullopt;
    if (!is_on_stack(point, *owner, store->point)) {
      const std::optional<Point> call = history_.find_call(point, *owner);
      const bool is_in_frame = !pointer || (pointer->frame && is_on_stack(*pointer->frame, 0, point));
      if (!call || *call < store->point || !is_in_frame) return std::nullopt;
      return describe(StrayKind::unset_local, point, load);
    }
    if (store->access.is_by_kernel) return std::nullopt;
    const std::optional<Trail> target = follow({store->point, store->address, FreedBlock::Use::write});
    if (target && target->frame && is_reused_at(point, *target->frame, load.address) &&
        !is_on_stack(*target->frame, 0, store->point))
      return after_return(store->point, true, load, *target);
    return std::nullopt;
  }

 private:
  /// A trail also has loads that stand for mremap's move, or for a look at a block's header.
  bool is_made_by_program(const Load& load) {
    const std::vector<Window::Access> accesses = history_.accesses_at(*load.point);
    const auto has_it = [&](const Window::Access& access) {
      return !access.is_write && load.address - access.address < access.size;
    };
    // An instruction that faulted has no accesses in the log.
    return (accesses.empty() ? !x86::memory_operands(history_.instruction_at(*load.point)).empty()
                             : std::ranges::any_of(accesses, has_it)) &&
           !searcher_.heap.call_around(*load.point).exists();
  }

  /// Once too many have been followed, any pointer's trail ends at a gap.
  std::optional<Trail> follow(const PointerUse& use) {
    if (followed_ == max_followed_pointers) return Trail{.end = Origin::End::gap};
    std::optional<Trail> trail = follow_indirect_access(searcher_, use);
    if (trail) ++followed_;
    return trail;
  }

  /// Whether the call that is `level` levels out from `inside` is on the stack at `other`, or a later call
  /// from the same place is.
  bool is_on_stack(Point inside, size_t level, Point other) {
    const size_t depth = history_.step_at(inside).depth - level, other_depth = history_.step_at(other).depth;
    if (inside.thread != other.thread || other_depth < depth) return false;
    const std::vector<Level> own = history_.levels_at(inside, level + 1);
    const std::vector<Level> others = history_.levels_at(other, other_depth - depth + 1);
    const auto& functions = history_.code().functions;
    return own.empty() || others.empty() ||
           (own.back().hash == others.back().hash &&
            functions[own.back().function].whole == functions[others.back().function].whole);
  }

  /// Whether an address that was taken in one frame is, at a later point, in another of that thread. That the
  /// first has left the stack is not enough, as a coroutine's frames outlive that.
  bool is_reused_at(Point point, Point taken, uint64_t address) {
    if (taken.thread != point.thread || point < taken || is_on_stack(taken, 0, point)) return false;
    const bool is_push = x86::moves_stack(history_.instruction_at(point));
    return (is_push || places_.find_owner(point, address)) && places_.find_owner(taken, address) == 0U;
  }

  std::optional<StrayAccess> check_block(const Load& load, const FoundStore* store, const Trail& pointer) {
    const Allocation allocation = allocation_at(searcher_, *pointer.source);
    const MemoryRange block = {pointer.block, allocation.size};
    if (block.address == 0 || block.size == 0) return std::nullopt;
    const bool is_unset = store != nullptr ? history_.is_before(store->point, *pointer.source) ||
                                                 searcher_.heap.call_around(store->point).exists()
                                           : has_all_stores_since(*pointer.source);
    const uint64_t offset = load.address - block.address;
    // The padding is the program's to use, if it asks the allocator for the block's whole size.
    const bool is_outside =
        is_beside(block, load.address) || (is_unset && offset >= block.size && offset < block.size + 24);
    if (!is_outside && (offset >= block.size || !is_unset || !allocation.is_blank)) return std::nullopt;
    StrayAccess stray =
        describe(is_outside ? StrayKind::outside_block : StrayKind::unset_block, *load.point, load);
    stray.object = block;
    stray.made = places_.describe(*pointer.source);
    return stray;
  }

  bool has_all_stores_since(Point point) {
    return std::ranges::all_of(history_.threads(), [&](const TracedCall* call) {
      return call->is_whole_thread && (call->dropped_instructions == 0 || call == &history_.call_of(point));
    });
  }

  StrayAccess describe(StrayKind kind, Point point, const Load& load) {
    return {.kind = kind,
            .used = places_.describe(point),
            .range = places_.name_range(point, load.address, load.size)};
  }

  StrayAccess after_return(Point point, bool is_write, const Load& load, const Trail& pointer) {
    StrayAccess stray = describe(StrayKind::after_return, point, load);
    stray.is_write = is_write;
    const Point taken = pointer.source.value_or(*pointer.frame);
    stray.object = places_.name_range(taken, load.address, load.size);
    stray.made = places_.describe(taken);
    return stray;
  }

  Searcher& searcher_;
  History& history_;
  Places& places_;
  int followed_ = 0;
};

}  // namespace

Allocation allocation_at(Searcher& searcher, Point inside) {
  const std::optional<Point> entry = searcher.heap.find_entry(inside);
  if (!entry) return {};
  const auto argument = [&](x86::Register which) {
    return searcher.registers.evaluate(*entry, x86::Operand{which}).number.value_or(0);
  };
  const std::string& name = searcher.history.code().function_of(*searcher.history.step_at(*entry).block).name;
  if (name.ends_with("calloc")) return {argument(x86::rdi) * argument(x86::rsi)};
  if (name.ends_with("malloc") || name.starts_with("operator new")) return {argument(x86::rdi), true};
  if (name == "aligned_alloc") return {argument(x86::rsi), true};
  return {name.ends_with("realloc") ? argument(x86::rsi) : 0};
}

bool is_beside(const MemoryRange& block, uint64_t address) {
  // Further off, the pointer may have been moved to another block by adding their distance.
  constexpr uint64_t max_distance = 1024;
  // glibc's blocks have 24 bytes or more, in steps of 16.
  const uint64_t end = block.address + std::max<uint64_t>((block.size + 23) / 16 * 16 - 8, 24);
  return block.size != 0 && (address - end < max_distance || block.address - 1 - address < max_distance);
}

std::optional<Trail> follow_indirect_access(Searcher& searcher, const PointerUse& use) {
  const Window::Step step = searcher.history.step_at(use.point);
  if (step.kind != Window::Step::Kind::block) return std::nullopt;
  const x86::Instruction instruction = searcher.history.instruction_at(use.point);
  const auto is_direct = [](const x86::MemoryOperand& operand) {
    return operand.address.left.is_constant() || operand.address.left.where == x86::rsp;
  };
  if (x86::moves_stack(instruction) || std::ranges::all_of(x86::memory_operands(instruction), is_direct) ||
      searcher.names.distance_to_frame(searcher.history.code().function_of(*step.block).module, instruction))
    return std::nullopt;
  return follow_pointer(searcher, use, max_pointer_trail_steps);
}

std::optional<StrayAccess> find_run_off(Searcher& searcher, Places& places, const PointerUse& access,
                                        const Trail& trail) {
  if (access.kind == FreedBlock::Use::call) return std::nullopt;
  const std::optional<Trail> pointer = trail.is_index ? follow_indirect_access(searcher, access) : trail;
  if (!pointer || pointer->end != Origin::End::allocated || pointer->block == 0) return std::nullopt;
  const MemoryRange block = {pointer->block, allocation_at(searcher, *pointer->source).size};
  const uint64_t offset = access.address - block.address;
  // Half of a pointer is also far from its block.
  if (block.size == 0 || offset < block.size || (!trail.is_index && std::min(offset, 0 - offset) > INT32_MAX))
    return std::nullopt;
  return StrayAccess{.is_write = access.kind == FreedBlock::Use::write,
                     .used = places.describe(access.point),
                     .range = {access.address},
                     .object = block,
                     .made = places.describe(*pointer->source)};
}

std::optional<StrayAccess> find_stray_access(Searcher& searcher, Places& places, const Trail& trail) {
  StrayFinder finder(searcher, places);
  for (const Load& load : trail.loads) {
    if (!load.point) continue;
    const auto hop = std::ranges::find_if(trail.hops, [&](const Hop& one) {
      return one.load.point == load.point && one.load.address == load.address;
    });
    const bool has_store = hop != trail.hops.end();
    if (!has_store && (&load != &trail.loads.back() || trail.end != Origin::End::no_store)) continue;
    if (std::optional<StrayAccess> stray = finder.check(load, has_store ? &hop->store : nullptr))
      return stray;
  }
  return std::nullopt;
}

}  // namespace weft::analysis::crashes
