#include "formats/tracedat/page_source.hpp"

#include <utility>

namespace weft::tracedat {

PageSource::~PageSource() {
  for (Slot& slot : slots_) {
    if (slot.is_requested) prefetcher_.cancel(slot.block);
  }
}

PageSource::Slot& PageSource::claim(size_t number) {
  Slot& slot = slots_[number % slots_.size()];
  if (std::exchange(slot.is_requested, false)) prefetcher_.cancel(slot.block);
  slot.number = number;
  index_.describe(number, false, slot.block);
  return slot;
}

const Block& PageSource::block(size_t number) {
  Slot& slot = slots_[number % slots_.size()];
  if (slot.number != number) claim(number).block.load(storage_);
  if (std::exchange(slot.is_requested, false)) prefetcher_.finish(slot.block);
  return slot.block;
}

void PageSource::expect_more(size_t number, bool is_reverse) {
  if (!index_.is_compressed()) return;
  // The very next block is needed at once, for its first page.
  for (size_t distance = 2; distance <= lookahead; ++distance) {
    if (is_reverse ? number < distance : !index_.has(number + distance)) return;
    const size_t wanted = is_reverse ? number - distance : number + distance;
    if (slots_[wanted % slots_.size()].number == wanted) continue;
    Slot& slot = claim(wanted);
    slot.is_requested = true;
    prefetcher_.request(slot.block);
  }
}

const Block& PageSource::start_of(size_t number) {
  index_.describe(number, true, probe_);
  probe_.load(storage_);
  return probe_;
}

const Page* PageSource::before(PagePlace place) {
  if (place.index > 0) return &block(place.block).pages[place.index - 1];
  return place.block == 0 || block(place.block - 1).pages.empty() ? nullptr
                                                                  : &block(place.block - 1).pages.back();
}

const Page* PageSource::after(PagePlace place, size_t distance) {
  const std::vector<Page>& pages = block(place.block).pages;
  const size_t index = place.index + distance;
  if (index < pages.size()) return &pages[index];
  if (!index_.has(place.block + 1)) return nullptr;
  const std::vector<Page>& next_pages = block(place.block + 1).pages;
  return index - pages.size() < next_pages.size() ? &next_pages[index - pages.size()] : nullptr;
}

}  // namespace weft::tracedat
