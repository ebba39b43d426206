#pragma once

// A recorder in an outer pid namespace can look up a thread's id only while the thread lives. So a thread
// that it has not seen yet waits for it, not in an event but when it ends, in the destructor of a pthread
// key.
//
// dlclose may unmap that destructor's code while a thread runs it, or is about to. So a module that can be
// unloaded has two more keys, whose destructors are the C library's own and count the threads in between:
//
//   sem_post(&ending_threads)  ->  the module's destructor  ->  sem_trywait(&ending_threads)
//
// glibc runs destructors in the order of their keys. To unload, the module deletes the middle key and waits
// for a count of zero.

#include "runtime/process.hpp"

namespace weft::runtime {

/// For the constructor of a module that is never unloaded. It takes the key before the program has used up
/// those that can be set without allocating, which a signal handler must not do.
void reserve_exit_key();
/// Makes the keys if there are none. The caller has claimed the mapper.
void make_exit_keys();

/// Has the calling thread, whose first writer that is, wait for the lookup of its id when it ends.
void await_tid_lookup_at_exit(Process& process, Writer& first);

/// For unloading. Once this returns, no thread that ends runs the module's code.
void delete_exit_keys();

}  // namespace weft::runtime
