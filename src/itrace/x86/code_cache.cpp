#include "itrace/x86/code_cache.hpp"

#include <algorithm>

#include "base/bytes.hpp"

namespace weft::itrace::x86 {
namespace {

/// How many return addresses are translated ahead of need at a stop. Calls nearly always return, so this can
/// save a stop for each.
constexpr uint32_t max_fragments_ahead = 3;

uint64_t page_of(uint64_t address) { return address & ~(page_bytes - 1); }

}  // namespace

CodeCache::CodeCache(const Arena& arena, AddressSpace& space, StopPoints& stop_points, replay::LogWriter& log,
                     Logging logging)
    : arena_(arena),
      space_(space),
      stop_points_(stop_points),
      log_(log),
      logging_(logging),
      code_(arena, logging.has_times),
      chains_(Arena::table_entries) {
  clear();
}

void CodeCache::clear() {
  targets_.clear();
  sites_ = {{}};
  pages_.clear();
  code_.clear();
  emit_timed_entry(code_);
  refusal_ = code_.emit_asking_routine();
  for (uint32_t index = 0; index < Arena::table_entries; ++index)
    set_chain(static_cast<uint16_t>(index), code_.offset());
  emit_lookup_miss(code_);
}

bool CodeCache::is_full() const {
  return code_.bytes_left() < 2 * (max_fragments_ahead + 1) * max_emitted_bytes;
}

void CodeCache::make_room() {
  if (is_full()) clear();
}

void CodeCache::set_chain(uint16_t index, uint32_t entry) {
  chains_[index] = entry;
  store(reinterpret_cast<std::byte*>(arena_.data(Arena::lookup_offset)) + index * sizeof(uint64_t),
        arena_.address(entry));
}

std::optional<uint32_t> CodeCache::translate(uint64_t address, bool is_requested) {
  if (targets_[address].fragment == 0) {
    make_room();
    add_fragment(address);
    std::vector<uint64_t> ahead;
    if (!is_requested) ahead = plan_.open_calls;
    for (size_t index = 0; index < std::min<size_t>(ahead.size(), max_fragments_ahead); ++index) {
      const uint64_t next = ahead[index];
      if (targets_[next].fragment == 0) {
        add_fragment(next);
        std::ranges::copy(plan_.open_calls, std::back_inserter(ahead));
      }
      add_to_lookup(next);
    }
  }
  // Translating ahead may have emptied the cache.
  const uint32_t fragment = targets_[address].fragment;
  return fragment != 0 ? std::optional(fragment) : std::nullopt;
}

void CodeCache::add_fragment(uint64_t address) {
  plan_fragment(plan_, address, space_, stop_points_, log_, logging_, profile_, [this](uint64_t other) {
    const auto found = targets_.find(other);
    return found != targets_.end() && found->second.fragment != 0;
  });
  if (plan_.steps.empty()) return;
  Target& target = targets_[address];
  target.fragment = code_.offset();
  for (uint32_t site = target.latest_site; site != 0; site = sites_[site].earlier)
    code_.link(sites_[site].offset, target.fragment);
  for (const Exit& exit : emit_fragment(code_, plan_)) add_exit(exit);
  note_pages(address, plan_);
}

void CodeCache::add_exit(const Exit& exit) {
  Target& target = targets_[exit.target];
  sites_.push_back({exit.site, std::exchange(target.latest_site, static_cast<uint32_t>(sites_.size()))});
  if (target.fragment != 0) code_.link(exit.site, target.fragment);
}

void CodeCache::note_pages(uint64_t address, const FragmentPlan& plan) {
  uint64_t latest = UINT64_MAX;
  for (const FragmentPlan::Step& step : plan.steps) {
    for (const uint64_t begin : {page_of(step.instruction.address), page_of(step.instruction.end() - 1)}) {
      if (begin == std::exchange(latest, begin)) continue;
      Page& page = pages_[begin];
      if (page.fragments.empty() || page.fragments.back() != address) page.fragments.push_back(address);
      if (plan.is_mutable || !page.bytes.empty()) continue;
      page.bytes.resize(page_bytes);
      space_.read(begin, page.bytes);
    }
  }
}

void CodeCache::add_to_lookup(uint64_t address) {
  if (targets_[address].is_in_lookup) return;
  make_room();
  targets_[address].is_in_lookup = true;
  const auto index = static_cast<uint16_t>(address);
  const uint32_t entry = code_.offset();
  add_exit(emit_lookup_entry(code_, address, chains_[index], guarded_.contains(address)));
  set_chain(index, entry);
}

void CodeCache::guard(uint64_t address) {
  // An existing lookup entry has no guard, so add one with a guard in front of it.
  if (guarded_.insert(address).second && std::exchange(targets_[address].is_in_lookup, false))
    add_to_lookup(address);
}

bool CodeCache::depends_on(Range range) const {
  const auto page = pages_.lower_bound(page_of(range.begin));
  return page != pages_.end() && page->first < range.end;
}

void CodeCache::invalidate(Range range) {
  for (auto page = pages_.lower_bound(page_of(range.begin));
       page != pages_.end() && page->first < range.end;) {
    for (const uint64_t address : page->second.fragments) invalidate_fragment(address);
    page = pages_.erase(page);
  }
}

void CodeCache::invalidate_fragment(uint64_t address) {
  Target& target = targets_[address];
  if (std::exchange(target.fragment, 0) == 0) return;
  for (uint32_t site = target.latest_site; site != 0; site = sites_[site].earlier)
    code_.unlink(sites_[site].offset);
}

void CodeCache::verify() {
  std::vector<uint64_t> changed;
  for (const auto& [begin, page] : pages_) {
    uint8_t buffer[page_bytes];
    if (!page.bytes.empty() && !std::ranges::equal(space_.read(begin, buffer), page.bytes))
      changed.push_back(begin);
  }
  for (const uint64_t begin : changed) invalidate({begin, begin + page_bytes});
}

}  // namespace weft::itrace::x86
