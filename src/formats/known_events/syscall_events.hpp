#pragma once

#include "model/meaning.hpp"

namespace weft::known_events {

/// Gives its role to an event that is the entry or the exit of one particular system call, as the kernel's
/// `syscalls:` events and LTTng's are. It leaves any other alone.
void declare_named_syscall(const EventType& type, model::Meaning& meaning);

}  // namespace weft::known_events
