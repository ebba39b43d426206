#pragma once

#include "model/meaning.hpp"

namespace weft::known_events {

/// Which of a trace's events are its switches and wake-ups.
enum class SwitchEvents : uint8_t {
  originals,     ///< The kernel's own.
  stack_copies,  ///< The copies that were recorded for their stacks, as the trace lacks the originals.
  bpf,           ///< Those that have the contexts of weft's BPF source.
};

/// Replaces the type's meaning with what its name, its purpose and its fields say.
void declare_role(EventType& type, SwitchEvents switches);

}  // namespace weft::known_events
