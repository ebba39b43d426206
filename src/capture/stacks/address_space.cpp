#include "capture/stacks/address_space.hpp"

#include <algorithm>

namespace weft::capture {

void AddressSpace::add(Mapping mapping) {
  const auto first = std::ranges::upper_bound(mappings_, mapping.begin, {}, &Mapping::end);
  const auto last = std::ranges::lower_bound(first, mappings_.end(), mapping.end, {}, &Mapping::begin);
  // The kernel reports the same pages again whenever a JIT compiler makes them executable.
  if (first != last && mapping.path.empty() && first->path.empty() && first->begin <= mapping.begin &&
      first->end >= mapping.end)
    return;

  if (!mapping.file && !mapping.originals) {
    const auto replaced =
        std::find_if(first, last, [](const Mapping& old) { return !old.path.empty() || old.originals; });
    if (replaced != last)
      mapping.originals = replaced->originals && !replaced->file
                              ? replaced->originals
                              : std::make_shared<std::vector<Mapping>>(1, *replaced);
  }

  runtime_.has_new_files |= !mapping.path.empty();
  std::vector<Mapping> pieces;
  if (first != last && first->begin < mapping.begin) pieces.emplace_back(*first).end = mapping.begin;
  const uint64_t end = pieces.emplace_back(std::move(mapping)).end;
  if (first != last && last[-1].end > end) {
    Mapping& rest = pieces.emplace_back(last[-1]);
    rest.offset += end - rest.begin;
    rest.begin = end;
  }
  mappings_.insert(mappings_.erase(first, last), std::make_move_iterator(pieces.begin()),
                   std::make_move_iterator(pieces.end()));
}

Mapping* AddressSpace::find(uint64_t address) {
  const auto found = std::ranges::upper_bound(mappings_, address, {}, &Mapping::end);
  return found != mappings_.end() && found->holds(address) ? &*found : nullptr;
}

AddressSpace AddressSpace::copy_for_child(uint64_t time_ns) const {
  AddressSpace copy = *this;
  copy.runtime_ = {};
  for (Mapping& mapping : copy.mappings_) {
    mapping.since_ns = time_ns;
    mapping.is_logged = false;
  }
  return copy;
}

}  // namespace weft::capture
