#pragma once

// What a part's stack says beyond its cause and its place. The text and the JSON both ask here.

#include <weft/explain.hpp>

namespace weft::analysis {

/// Where a thread waits because it has nothing to do.
enum class IdleIn : uint8_t {
  nothing,
  pool,
  /// The program's own event loop. Whatever awaits is on no stack, and the line that has started the loop is
  /// not to blame.
  main_event_loop,
  inner_event_loop,  ///< One that the part's place has started, and waits for.
};

IdleIn idle_in(const Part& wait, const CallStack& stack);

/// Of time in interrupts: the handler that the kernel's loop over the soft interrupts called. May be empty.
std::string_view interrupt_handler_of(const CallStack& stack);

}  // namespace weft::analysis
