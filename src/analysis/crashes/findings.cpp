#include "analysis/crashes/findings.hpp"

#include <algorithm>

#include "analysis/crashes/objects.hpp"
#include "analysis/crashes/stray_accesses.hpp"
#include "analysis/crashes/written_bytes.hpp"
#include "analysis/stack_table.hpp"

namespace weft::analysis::crashes {
namespace {

constexpr size_t max_rivals = 8;
/// Each takes another search of the history.
constexpr int max_overwritten_searches = 3;

class TrailDescriber {
 public:
  TrailDescriber(Searcher& searcher, Places& places)
      : searcher_(searcher), history_(searcher.history), places_(places) {}

  Origin describe(const Trail& trail) {
    Origin origin = {.omitted_stores = trail.omitted_hops, .end = trail.end};
    for (const Hop& hop : trail.hops) {
      // `weft origin` may have been asked about just that memory.
      const bool is_asked = &hop == trail.hops.data() && !trail.loads.front().point;
      if (!is_asked && is_local_of_library(hop)) continue;
      Store store = describe(hop);
      // A string and its final zero can be stored apart.
      const bool is_same = !origin.stores.empty() &&
                           origin.stores.back().range.address == store.range.address &&
                           origin.stores.back().range.size > store.range.size &&
                           is_same_line(origin.stores.back().at.stack, store.at.stack);
      if (!is_same) origin.stores.push_back(std::move(store));
    }
    for (const Hop& hop : std::span(trail.rivals).first(std::min(trail.rivals.size(), max_rivals))) {
      origin.rivals.push_back(describe(hop));
      if (hop.store.size == hop.load.size) origin.rivals.back().value = hop.store.value;
    }
    origin.is_history_cut = std::ranges::any_of(
        history_.threads(), [](const TracedCall* call) { return call->dropped_instructions != 0; });
    const bool ends_at_load = trail.end >= Origin::End::no_store && trail.end <= Origin::End::unordered;
    if (ends_at_load) origin.range = {trail.loads.back().address, trail.loads.back().size};
    if (trail.end == Origin::End::no_store && places_.is_read_only(origin.range.address))
      origin.end = Origin::End::read_only;
    origin.is_initial = origin.end == Origin::End::no_store && !origin.is_history_cut &&
                        places_.has_initial_value(trail.loads.back());
    if (!trail.source) return origin;
    origin.source = places_.describe(*trail.source);
    if (ends_at_load) {
      origin.range = places_.name_range(*trail.source, origin.range.address, origin.range.size);
      name_member(*trail.source, origin.range);
    }
    if (trail.end == Origin::End::allocated)
      origin.range = {trail.block, allocation_at(searcher_, *trail.source).size};
    for (const Trail::Return& returned : trail.returns) {
      if (!origin.returning_call) name_returning_call(returned, *trail.source, origin);
    }
    return origin;
  }

  FreedBlock describe(const StaleUse& stale) {
    FreedBlock freed = {.block = {stale.release.pointer, stale.release.size},
                        .use = stale.use.kind,
                        .used = places_.describe(stale.use.point),
                        .freed = places_.describe(stale.freed)};
    if (!stale.allocated) return freed;
    freed.allocated = places_.describe(*stale.allocated);
    // The allocator rounds a size up, to pages if it maps the block. Any more was added by realloc.
    const uint64_t size = allocation_at(searcher_, *stale.allocated).size;
    const uint64_t rounding = size >= 128 * 1024 ? 4096 + 32 : 32;
    if (size != 0 && (freed.block.size == 0 || size + rounding > freed.block.size)) freed.block.size = size;
    return freed;
  }

 private:
  /// Without optimisation, a value passes through dozens of these in the templates of C++ and Rust.
  bool is_local_of_library(const Hop& hop) {
    const FoundStore& store = hop.store;
    if (store.access.is_by_kernel || store.access.size != store.size || store.size != hop.load.size)
      return false;
    const size_t own_level = places_.own_level(store.point);
    return own_level != 0 && places_.find_owner(store.point, store.address).value_or(own_level) < own_level;
  }

  /// Names a range that is in no variable, if the instruction at `point` reaches it as a member of an object.
  std::optional<Object> name_member(Point point, MemoryRange& range) {
    if (!range.variable.empty()) return std::nullopt;
    const size_t level = places_.own_level(point);
    const std::optional<Point> call = level != 0 ? history_.find_call(point, level - 1) : std::nullopt;
    const std::optional<Object> object =
        call ? find_argument(searcher_, *call, range.address) : find_object(searcher_, point, range.address);
    if (object) range.variable = object->name_of(range.address, range.size);
    return object && !range.variable.empty() ? std::optional(Object{object->type, object->address})
                                             : std::nullopt;
  }

  Store describe(const Hop& hop) {
    const Point point = hop.store.point;
    const bool is_small = hop.load.size <= 8;
    Store store = {.at = places_.describe(point),
                   .range = is_small ? places_.name_range(point, hop.load.address, hop.load.size)
                                     : places_.name_range(point, hop.store.address, hop.store.size),
                   .value = is_small && hop.load.value                     ? hop.load.value
                            : !is_small || hop.store.size == hop.load.size ? hop.store.value
                                                                           : std::nullopt};
    // The reader's stack may have the variable, if that is another thread's.
    if (store.range.variable.empty() && is_small && hop.load.point && hop.load.point->thread != point.thread)
      store.range = places_.name_range(*hop.load.point, hop.load.address, hop.load.size);
    // A library's function, or a store that overflows, does not know the type that the reader does.
    std::optional<Object> object = name_member(point, store.range);
    if (!object && hop.load.point) object = name_member(*hop.load.point, store.range);
    const WrittenBytes written = find_written_bytes(searcher_, places_, hop.store);
    store.written = {written.begin, written.end - written.begin};
    store.may_have_written_more = written.may_be_more;
    find_overrun(hop.store, store);
    if ((store.written.address == store.range.address && store.written.size == store.range.size) ||
        (written.is_single && are_separate_variables(point, store))) {
      store.written = store.range;
      return store;
    }
    std::string& name = store.written.variable = places_.name_range(point, store.written.address, 1).variable;
    if (name.empty() && object) name = object->name_of(store.written.address, 1);
    while (name.ends_with("[0]")) name.resize(name.size() - 3);
    if (store.written.address < store.range.address && overwritten_searches_++ < max_overwritten_searches)
      find_overwritten(point, store);
    return store;
  }

  /// Whether the line has only set variables that happen to be neighbours, as a function does with its
  /// parameters. An overflow begins in an array, and a structure's copy stays in one variable.
  bool are_separate_variables(Point point, const Store& store) {
    const auto whole_of = [](std::string_view name) { return name.substr(0, name.find_first_of(".[+")); };
    const std::string_view own = whole_of(store.range.variable);
    const auto is_own = [&](const std::string& name) { return whole_of(name) == own; };
    const std::string first = places_.name_range(point, store.written.address, 1).variable;
    const std::string last =
        places_.name_range(point, store.written.address + store.written.size - 1, 1).variable;
    return !own.empty() && !first.empty() && first.find('[') == std::string::npos &&
           (!is_own(first) || !is_own(last)) && places_.line_at(point).second != 0;
  }

  /// Passes over the other stores of the loop or call, which are narrower, wider or askew.
  void find_overwritten(Point point, Store& store) {
    constexpr int max_earlier_stores = 16;
    // What a frame held before its function was called is left over from other calls.
    const std::optional<size_t> owner = places_.find_owner(point, store.range.address);
    const std::optional<Point> call = owner ? history_.find_call(point, *owner) : std::nullopt;
    for (int count = 0; count < max_earlier_stores; ++count) {
      const LastStore last = find_last_store(history_, {point, store.range.address, store.range.size});
      if (last.candidates.size() != 1) return;
      const FoundStore& earlier = last.candidates[0];
      if (call && history_.is_before(earlier.point, *call)) return;
      Execution at = places_.describe(point = earlier.point);
      if (is_same_line(at.stack, store.at.stack)) continue;
      if (earlier.size != store.range.size || earlier.access.size > 32 || !earlier.value ||
          earlier.value == store.value)
        return;
      store.overwritten = std::move(at);
      store.overwritten_value = *earlier.value;
      return;
    }
  }

  void find_overrun(const FoundStore& found, Store& store) {
    // The allocator's work lies between its blocks.
    if (searcher_.heap.call_around(found.point).exists() || overrun_searches_ == max_overwritten_searches)
      return;
    // The pointer is the second argument of read, recv and their like.
    const std::optional<Trail> pointer =
        found.access.is_by_kernel
            ? searcher_.follow(found.point, x86::Operand{x86::rsi}, Aim::pointer)
            : follow_indirect_access(searcher_, {found.point, found.address, FreedBlock::Use::write});
    if (pointer && !pointer->frame) ++overrun_searches_;
    if (!pointer || pointer->end != Origin::End::allocated || !pointer->source) return;
    const MemoryRange block = {pointer->block, allocation_at(searcher_, *pointer->source).size};
    const bool has_run_out =
        store.written.address - block.address < block.size && found.address >= block.address + block.size;
    if (!has_run_out && (found.access.is_by_kernel || !is_beside(block, found.address))) return;
    store.overrun_allocation = places_.describe(*pointer->source);
    store.overrun_block = block;
  }

  static bool is_same_line(const CallStack& one, const CallStack& other) {
    if (!one.place || !other.place) return false;
    const StackFrame &first = one.user[*one.place], &second = other.user[*other.place];
    return first.line != 0 ? first.line == second.line && first.file == second.file
                           : first.address == second.address;
  }

  /// The function is the one that the program's own code called, or the program's own that has the source.
  void name_returning_call(const Trail::Return& returned, Point source, Origin& origin) {
    const size_t level = std::max<size_t>(places_.own_level(source), 1) - 1;
    const size_t depth = history_.step_at(source).depth - level;
    const size_t writer_depth = history_.step_at(returned.writer).depth;
    if (returned.writer.thread != source.thread || returned.caller_depth >= depth || writer_depth < depth)
      return;
    const std::vector<Level> made = history_.levels_at(source, level + 1);
    const std::vector<Level> given = history_.levels_at(returned.writer, writer_depth - depth + 1);
    if (made.empty() || given.empty() || made.back().hash != given.back().hash) return;
    const replay::Function& function = history_.code().functions[made.back().entry];
    origin.returning_function = name_as_called(
        short_name({.symbol = function.name,
                    .module = symbols::base_name(history_.code().modules[function.module].path)}));
    origin.returned_value = returned.value;
    origin.returning_call = places_.describe_call(source, level);
  }

  Searcher& searcher_;
  History& history_;
  Places& places_;
  int overwritten_searches_ = 0, overrun_searches_ = 0;
};

/// What realloc leaves in the block that it frees is the allocator's own, wherever that came from.
void end_at_release(Searcher& searcher, Point freed, Trail& trail) {
  const auto hop = std::ranges::find_if(trail.hops, [&](const Hop& one) {
    return one.store.point.thread == freed.thread && searcher.heap.find_entry(one.store.point) == freed;
  });
  if (hop == trail.hops.end() || trail.end == Origin::End::freed) return;
  trail.end = Origin::End::freed;
  trail.source = hop->store.point;
  trail.hops.erase(hop + 1, trail.hops.end());
  trail.returns.clear();
}

}  // namespace

Origin describe_trail(Searcher& searcher, Places& places, Trail trail, const std::optional<StaleUse>& stale) {
  if (stale) end_at_release(searcher, stale->freed, trail);
  TrailDescriber describer(searcher, places);
  Origin origin = describer.describe(trail);
  if (stale) {
    origin.freed = describer.describe(*stale);
  } else {
    origin.stray = find_stray_access(searcher, places, trail);
  }
  return origin;
}

}  // namespace weft::analysis::crashes
