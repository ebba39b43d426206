#pragma once

// Turns a trail into an Origin: with stacks, variables, and what else each store's line wrote.

#include "analysis/crashes/places.hpp"
#include "analysis/crashes/stale_pointers.hpp"

namespace weft::analysis::crashes {

Origin describe_trail(Searcher& searcher, Places& places, Trail trail, const std::optional<StaleUse>& stale);

}  // namespace weft::analysis::crashes
