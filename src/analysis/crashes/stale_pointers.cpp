#include "analysis/crashes/stale_pointers.hpp"

#include <algorithm>

namespace weft::analysis::crashes {
namespace {

/// How many calls of realloc are looked at, for one that moved the block.
constexpr size_t max_reallocs = 256;

/// Whether a pointer with that trail was one to the released block, and had been made by then.
class AgeTest {
 public:
  AgeTest(History& history, const Trail& trail) : trail_(trail) {
    // A pointer that nothing in the history stored is older than all of it.
    if (trail.end == Origin::End::allocated || trail.end == Origin::End::kernel) {
      since_ = trail.source;
    } else if (trail.end != Origin::End::no_store && !trail.hops.empty()) {
      since_ = trail.hops.back().store.point;
    }
    if (!since_) return;
    index_ = history.index_of(*since_);
    time_ns_ = history.time_of(*since_).begin_ns;
  }

  bool is_older_than(const Release& release) const {
    if (since_ && (since_->thread == release.thread ? release.index < index_ : release.after_ns < time_ns_))
      return false;
    if (trail_.end == Origin::End::allocated && trail_.block != 0) return trail_.block == release.pointer;
    const std::optional<uint64_t> value = first_value();
    return value && (release.size != 0 ? release.may_hold(*value) : release.pointer == *value);
  }

 private:
  std::optional<uint64_t> first_value() const {
    if (trail_.end == Origin::End::no_store) return trail_.loads.back().value;
    if (!trail_.hops.empty()) return trail_.hops.back().load.value;
    return trail_.end == Origin::End::kernel && !trail_.returns.empty() ? trail_.returns.back().value
                                                                        : std::nullopt;
  }

  const Trail& trail_;
  std::optional<Point> since_;
  uint64_t index_ = 0;
  int64_t time_ns_ = 0;
};

bool has_moved(Searcher& searcher, const Release& realloc) {
  if (realloc.return_index == 0) return false;
  const Point end = searcher.history.point_at(realloc.thread, realloc.return_index);
  const std::optional<uint64_t> result = searcher.registers.evaluate(end, x86::Operand{x86::rax}).number;
  return result && *result != 0 && *result != realloc.pointer;
}

std::optional<StaleUse> check_use(Searcher& searcher, const PointerUse& use,
                                  std::span<const Release> releases) {
  History& history = searcher.history;
  const uint64_t index = history.index_of(use.point);
  const int64_t time_ns = history.time_of(use.point).end_ns;
  const auto may_precede = [&](const Release& release) {
    // A program may map pages again at the same address, and keep its pointers.
    return release.may_hold(use.address) && (release.kind != Release::Kind::unmapping || use.is_unmapped) &&
           (release.thread == use.point.thread ? release.index < index
                                               : release.after_ns < time_ns || use.is_unmapped);
  };
  if (std::ranges::none_of(releases, may_precede)) return std::nullopt;
  const std::optional<Trail> trail = follow_pointer(searcher, use);
  if (!trail) return std::nullopt;
  const AgeTest age(history, *trail);
  size_t reallocs = 0;
  for (const Release& release : releases) {
    if (!may_precede(release) || !age.is_older_than(release)) continue;
    if (release.kind == Release::Kind::realloc && !has_moved(searcher, release)) {
      if (++reallocs == max_reallocs) break;
      continue;
    }
    const Point freed = history.point_at(release.thread, release.index);
    if (!use.is_unmapped && !history.is_before(freed, use.point)) break;
    const Origin::End maker =
        release.kind == Release::Kind::unmapping ? Origin::End::kernel : Origin::End::allocated;
    return StaleUse{use, release, freed, trail->end == maker ? trail->source : std::nullopt};
  }
  return std::nullopt;
}

/// Whether the address is counted from a register that can hold a pointer to the heap.
bool may_be_of_heap(History& history, const PointerUse& use) {
  return use.kind == FreedBlock::Use::free || use.kind == FreedBlock::Use::call ||
         std::ranges::any_of(
             x86::memory_operands(history.instruction_at(use.point)), [](const x86::MemoryOperand& operand) {
               return !operand.address.left.is_constant() && operand.address.left.where != x86::rsp;
             });
}

}  // namespace

std::optional<Trail> follow_pointer(Searcher& searcher, const PointerUse& use, size_t max_steps) {
  if (use.kind == FreedBlock::Use::free)
    return searcher.follow(use.point, x86::Operand{x86::rdi}, Aim::pointer);
  if (use.kind == FreedBlock::Use::call)
    return searcher.follow(use.point, x86::use_of(searcher.history.instruction_at(use.point)).operand,
                           Aim::pointer);
  const std::vector<x86::MemoryOperand> operands =
      x86::memory_operands(searcher.history.instruction_at(use.point));
  const auto operand = std::ranges::find_if(operands, [&](const x86::MemoryOperand& one) {
    return operands.size() == 1 || one.is_write == (use.kind == FreedBlock::Use::write);
  });
  if (operand == operands.end()) return std::nullopt;
  return searcher.follow(use.point, operand->address, Aim::pointer, max_steps);
}

std::vector<PointerUse> pointer_uses_of(const Trail& trail) {
  std::vector<PointerUse> uses;
  for (const Load& load : trail.loads) {
    if (load.point) uses.push_back({*load.point, load.address});
  }
  for (const Hop& hop : trail.hops)
    uses.push_back({hop.store.point, hop.store.address, FreedBlock::Use::write});
  return uses;
}

std::optional<StaleUse> find_stale_use(Searcher& searcher, std::span<const PointerUse> uses) {
  std::vector<PointerUse> suspects;
  std::vector<uint64_t> addresses;
  for (const PointerUse& use : uses) {
    if (!may_be_of_heap(searcher.history, use)) continue;
    // The allocator works in freed blocks.
    if (use.kind != FreedBlock::Use::free && searcher.heap.call_around(use.point).exists()) continue;
    suspects.push_back(use);
    addresses.push_back(use.address);
  }
  if (suspects.empty()) return std::nullopt;
  std::vector<Release> releases = searcher.heap.find_releases(addresses);
  std::ranges::sort(releases, {},
                    [](const Release& release) { return std::pair(release.after_ns, release.index); });
  for (const PointerUse& use : suspects) {
    if (std::optional<StaleUse> stale = check_use(searcher, use, releases)) return stale;
  }
  return std::nullopt;
}

}  // namespace weft::analysis::crashes
