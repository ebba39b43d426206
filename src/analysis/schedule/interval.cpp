#include "analysis/schedule/interval.hpp"

namespace weft::analysis {

const char* name_of(State state) {
  constexpr const char* names[state_count] = {"running", "runnable", "blocked", "unknown"};
  return names[static_cast<size_t>(state)];
}

}  // namespace weft::analysis
