#pragma once

// The kernel ties user events to the thread that registers them and to the threads that it starts later. When
// those have ended, the kernel stops updating the enable bits, and no other thread can unregister them. So a
// library that is loaded into a process with several threads and no earlier user events registers from a
// dedicated thread, which lives until the library is unloaded.

namespace weft::runtime {

/// Starts the thread, and returns once it has run `begin`. False if it could not be started.
bool start_registration_thread(void (*begin)(), void (*end)());

/// Has the thread run `end`, and joins it. False if there is none.
bool stop_registration_thread();

/// For the child of a fork, which has no such thread.
void forget_registration_thread();

bool process_has_one_thread();

}  // namespace weft::runtime
