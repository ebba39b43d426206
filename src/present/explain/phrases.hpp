#pragma once

#include <weft/explain.hpp>

namespace weft::present {

/// How the text speaks of a cause.
struct Phrases {
  const char* did;    ///< What a thread did. The duration goes in the braces.
  const char* ended;  ///< Comes before the name of the thread that ended the wait.
};

Phrases phrases_of(Cause cause);
Phrases phrases_of(const Part& part);

}  // namespace weft::present
