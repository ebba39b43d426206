#pragma once

// Changes the process's mappings on behalf of events, one job at a time.
//
// mmap and its kin wait for the kernel's lock on the mappings, which another thread can hold for seconds, as
// with MAP_POPULATE or the munmap of a large heap. So where there are other threads, a job runs in a thread
// of its own, which ends with it. An event waits for that thread only while it is not itself kept waiting.

namespace weft::runtime {

/// Whether a job is being prepared or run.
bool is_mapper_busy();

/// Fails if the mapper is busy. The caller has blocked signals, and goes on to one of the next two.
bool claim_mapper();
void release_mapper();
/// `job` calls no library and uses no thread-local storage. With `may_wait` it runs in the calling thread.
void start_mapper(void (*job)(), bool may_wait);

/// Waits for the present job. False if that is held up, which later calls then say at once.
bool await_mapper();

/// A seccomp filter may kill the process for a call that docs/tracepoints.md does not list.
bool has_seccomp_filter();

}  // namespace weft::runtime
