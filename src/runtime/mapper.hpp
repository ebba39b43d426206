#pragma once

// The mapper changes the process's mappings on behalf of events, one job at a time.
//
// mmap, munmap and mremap wait for the kernel's mmap_lock, which another thread can hold for seconds, as with
// MAP_POPULATE or the munmap of a large heap. So in a process with several threads, each job runs in a
// short-lived thread of its own. No event waits for that thread: those that lack memory meanwhile go to a
// spill file (wire/spill.hpp).

namespace weft::runtime {

/// Whether a job is being prepared or run.
bool is_mapper_busy();

/// Fails if the mapper is busy. The caller has blocked signals, and must then call release_mapper or
/// start_mapper.
bool claim_mapper();
void release_mapper();
/// Runs `job` and releases the mapper. The job must call no library and use no thread-local storage. With
/// `may_wait` it runs in the calling thread.
void start_mapper(void (*job)(), bool may_wait);

/// For an event that lacks memory: whether the job has ended. An unknown seccomp filter rules out a spill
/// file, so under one this first waits for the job, until that is a few milliseconds old.
bool has_job_ended();

}  // namespace weft::runtime
