#include "analysis/crashes/heap.hpp"

#include <algorithm>
#include <unordered_map>

#include "analysis/instructions/call_counter.hpp"
#include "base/text.hpp"
#include "reader/batch_hook.hpp"

namespace weft::analysis::crashes {
namespace {

/// An allocator's own calls nest no deeper, even when it aborts.
constexpr size_t max_allocator_levels = 16;
/// free() uses its argument within this many blocks.
constexpr int max_blocks_to_first_use = 64;

HeapRole heap_role_of(std::string_view name) {
  // The placement forms do nothing.
  if (name.ends_with(", void*)")) return HeapRole::none;
  if (name.starts_with("operator new")) return HeapRole::allocates;
  if (name.starts_with("operator delete")) return HeapRole::frees;
  take_prefix(name, "__libc_");
  if (name == "free" || name == "cfree") return HeapRole::frees;
  if (name == "realloc") return HeapRole::reallocates;
  constexpr std::string_view allocators[] = {"malloc",        "calloc",         "memalign",
                                             "aligned_alloc", "posix_memalign", "valloc"};
  return std::ranges::count(allocators, name) != 0 ? HeapRole::allocates : HeapRole::none;
}

/// What one block does with the registers that hold a function's first argument.
struct ArgumentUse {
  x86::RegisterSet holders = 0;          ///< After the block.
  std::optional<uint8_t> instruction;    ///< The first whose access shows the argument.
  std::optional<uint64_t> displacement;  ///< Of its address. Without one, it stores the argument.
};

ArgumentUse follow_argument(const replay::Block& block, x86::RegisterSet holders) {
  const auto is_argument = [&](const x86::Derivation& copy) {
    return copy.kind == x86::Derivation::Kind::copy && copy.left.size == 8 &&
           (holders & x86::set_of(copy.left.where)) != 0;
  };
  for (size_t position = 0; position < block.lengths.size(); ++position) {
    const x86::Instruction instruction = x86::instruction_in(block, position);
    const std::vector<x86::MemoryOperand> operands = x86::memory_operands(instruction);
    if (operands.size() == 1) {
      const x86::Derivation& address = operands[0].address;
      if ((holders & x86::set_of(address.left.where)) != 0 && address.right.is_constant())
        return {0, position, address.displacement};
      if (is_argument(x86::derive(instruction, {.where = x86::in_memory}))) return {0, position};
    }
    const x86::RegisterSet written = x86::written_registers(instruction);
    x86::RegisterSet copies = 0;
    for (x86::Register one = 0; one < x86::first_vector; ++one) {
      if ((written & x86::set_of(one)) != 0 && is_argument(x86::derive(instruction, {.where = one})))
        copies |= x86::set_of(one);
    }
    holders = (holders & ~written) | copies;
  }
  return {holders};
}

bool holds_any(const Release& release, std::span<const uint64_t> addresses) {
  return std::ranges::any_of(addresses, [&](uint64_t address) { return release.may_hold(address); });
}

/// Adds those of one path frame.
void add_unmappings(History& history, uint32_t thread, size_t frame, std::vector<Unmapping>& unmappings) {
  const TracedCall& call = *history.threads()[thread];
  const auto is_unmapping = [](const replay::Cursor& at) { return at.marker() == replay::Marker::unmapped; };
  for (replay::Cursor glance(history.log(), call, replay::Cursor::OneFrame{frame}); !is_unmapping(glance);) {
    if (!glance.next_marker([](replay::RunId, uint32_t) { return replay::max_depth; })) return;
  }
  for (replay::Cursor cursor(history.log(), call, replay::Cursor::OneFrame{frame}); cursor.next();) {
    // --last may have dropped the system call.
    if (cursor.is_block() || !is_unmapping(cursor) || cursor.index() == call.first_index) continue;
    const auto operand = [&](size_t number) { return replay::wide_operand(&cursor.operands()[2 * number]); };
    unmappings.push_back({{.kind = Release::Kind::unmapping,
                           .thread = thread,
                           .index = cursor.index() - 1,
                           .after_ns = cursor.time_ns(),
                           .pointer = operand(0),
                           .size = operand(1) - operand(0)},
                          operand(2)});
  }
}

/// The log has no registers, so this takes free's argument from the first access that shows it.
class ReleaseFinder {
 public:
  ReleaseFinder(History& history, std::span<const HeapRole> roles, std::span<const uint64_t> addresses)
      : history_(history), addresses_(addresses) {
    for (const replay::Block& block : history.code().blocks) {
      const bool is_start = block.address == history.code().function_of(block).address && !block.is_32_bit;
      const HeapRole role = is_start ? roles[block.function] : HeapRole::none;
      entries_.push_back(role == HeapRole::allocates ? HeapRole::none : role);
    }
  }

  void search(uint32_t thread) {
    const replay::Block* const blocks = history_.code().blocks.data();
    holders_ = 0;
    open_realloc_.reset();
    size_t count = 0;
    for (replay::Cursor cursor(history_.log(), *history_.threads()[thread]); cursor.next();) {
      if (!cursor.is_block()) continue;
      if (++count % 65'536 == 0) reader::BatchHook::call();
      const replay::Block& block = *cursor.block();
      if (const HeapRole role = entries_[&block - blocks]; role != HeapRole::none) {
        pending_ = {.kind = role == HeapRole::reallocates ? Release::Kind::realloc : Release::Kind::free,
                    .thread = thread,
                    .index = cursor.index(),
                    .after_ns = cursor.time_ns()};
        holders_ = x86::set_of(x86::rdi);
        depth_ = cursor.depth();
        blocks_left_ = max_blocks_to_first_use;
      }
      if (holders_ != 0) see_block(cursor);
      if (open_realloc_ && block.ending == replay::Ending::return_ &&
          cursor.depth() <= open_realloc_->second) {
        releases[open_realloc_->first].return_index = cursor.index() + block.lengths.size() - 1;
        open_realloc_.reset();
      }
    }
  }

  std::vector<Release> releases;

 private:
  void see_block(replay::Cursor& cursor) {
    const replay::Block& block = *cursor.block();
    // operator delete mostly jumps to free, which is then seen by itself.
    if (--blocks_left_ < 0 || cursor.depth() < depth_ || is_stub(history_.code().function_of(block).name)) {
      holders_ = 0;
      return;
    }
    const auto [place, is_new] =
        uses_.try_emplace(static_cast<uint64_t>(&block - history_.code().blocks.data()) << 16 | holders_);
    if (is_new) place->second = follow_argument(block, holders_);
    const ArgumentUse& use = place->second;
    holders_ = use.holders;
    if (!use.instruction) return;
    const std::span<const MemoryAccess> accesses = cursor.accesses();
    const auto access = std::ranges::find(accesses, *use.instruction, &MemoryAccess::instruction);
    if (access == accesses.end()) return;
    pending_.pointer = use.displacement ? access->address - *use.displacement : access->number();
    // glibc keeps the size, with its header and three flags, in the word before the block.
    if (access->address == pending_.pointer - 8 && access->size == 8 && access->number() >= 16)
      pending_.size = (access->number() & ~uint64_t{7}) - 8;
    if (!holds_any(pending_, addresses_)) return;
    if (pending_.kind == Release::Kind::realloc) open_realloc_ = {releases.size(), depth_};
    releases.push_back(pending_);
  }

  History& history_;
  std::span<const uint64_t> addresses_;
  std::vector<HeapRole> entries_;                   ///< By block.
  std::unordered_map<uint64_t, ArgumentUse> uses_;  ///< By block and holders.
  Release pending_;
  x86::RegisterSet holders_ = 0;  ///< None, unless the argument of `pending_` is being looked for.
  uint32_t depth_ = 0;
  int blocks_left_ = 0;
  std::optional<std::pair<size_t, uint32_t>> open_realloc_;  ///< Its place in `releases`, and its depth.
};

}  // namespace

Heap::Heap(History& history) : history_(history) {
  for (const replay::Function& function : history.code().functions)
    roles_.push_back(heap_role_of(function.name));
}

HeapCall Heap::call_around(Point point) {
  const std::vector<Level> levels = history_.levels_at(point, max_allocator_levels);
  for (size_t level = levels.size(); level-- > 0;) {
    for (const replay::FunctionId function : {levels[level].entry, levels[level].function}) {
      if (roles_[function] != HeapRole::none) return {roles_[function], level};
    }
  }
  return {};
}

std::optional<Point> Heap::find_entry(Point point) {
  const HeapCall call = call_around(point);
  if (!call.exists()) return std::nullopt;
  const size_t depth = history_.step_at(point).depth - call.level;
  const auto is_edge = [&](Window::Step::Kind kind, const replay::Block* block, uint32_t other) {
    return other < depth || (other == depth && kind == Window::Step::Kind::block && !block->is_32_bit &&
                             roles_[block->function] != HeapRole::none &&
                             block->address == history_.code().function_of(*block).address);
  };
  std::optional<Point> entry;
  ++point.step;
  for (std::optional<Point> at = point;
       (at = history_.find_step(*at, is_edge)) && history_.step_at(*at).depth == depth;)
    entry = {at->thread, at->frame, at->step};
  return entry;
}

std::vector<Release> Heap::find_releases(std::span<const uint64_t> addresses) {
  ReleaseFinder finder(history_, roles_, addresses);
  for (uint32_t thread = 0; thread < history_.threads().size(); ++thread) finder.search(thread);
  std::vector<Release>& releases = finder.releases;
  std::erase_if(releases, [&](const Release& one) { return !history_.is_inherited(one.thread, one.index); });
  const size_t calls = releases.size();
  for (const auto& [pages, moved_to] : unmappings()) {
    if (!holds_any(pages, addresses)) continue;
    for (Release& call : std::span(releases).first(calls)) {
      if (call.thread == pages.thread && call.index < pages.index && pages.index < call.return_index &&
          pages.may_hold(call.pointer))
        call.kind = Release::Kind::free;
    }
    releases.push_back(pages);
  }
  return std::move(releases);
}

const std::vector<Unmapping>& Heap::unmappings() {
  if (unmappings_) return *unmappings_;
  std::vector<Unmapping>& all = unmappings_.emplace();
  for (uint32_t thread = 0; thread < history_.threads().size(); ++thread) {
    for (size_t frame = 0; frame <= history_.beyond(thread).frame; ++frame) {
      reader::BatchHook::call();
      add_unmappings(history_, thread, frame, all);
    }
  }
  std::erase_if(
      all, [&](const Unmapping& one) { return !history_.is_inherited(one.pages.thread, one.pages.index); });
  std::ranges::sort(all, {},
                    [](const Unmapping& one) { return std::pair(one.pages.after_ns, one.pages.index); });
  return all;
}

std::optional<Load> Heap::before_move(const Load& load) {
  const int64_t time_ns = load.point ? history_.time_of(*load.point).begin_ns : INT64_MAX;
  const std::vector<Unmapping>& all = unmappings();
  for (auto one = all.rbegin(); one != all.rend(); ++one) {
    const Release& pages = one->pages;
    if (pages.after_ns > time_ns) continue;
    if (pages.may_hold(load.address)) break;
    if (one->moved_to == 0 || load.address - one->moved_to >= pages.size) continue;
    const Point call = history_.point_at(pages.thread, pages.index);
    if (load.point && call.thread == load.point->thread && call >= *load.point) break;
    return Load{call, load.address - one->moved_to + pages.pointer, load.size, load.value};
  }
  return std::nullopt;
}

}  // namespace weft::analysis::crashes
