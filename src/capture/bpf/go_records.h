#pragma once

// What programs/goroutines.h and the recorder share.

#include "capture/bpf/records.h"

enum {
  WEFT_GO_FRAMES = 64,
  WEFT_GO_LOOKS = 64,
  WEFT_GO_SERVING = 256,
  WEFT_GO_WAKE_SITES = 8,
  WEFT_GOROUTINES = 16 * 1024,
  /// So much of a `g` is read, from its status on.
  WEFT_GO_STATUS_BYTES = 64,
  /// A state that is over sooner than this is not reported.
  WEFT_GO_LEAST_NS = 50 * 1000,
};

/// Where the goroutine that is about to be woken is found, at a call in the runtime.
enum go_wake_form {
  GO_WAKE_ARGUMENT,  ///< It is the first argument.
  GO_WAKE_WAITER,    ///< That is a `sudog`, which starts with it.
  GO_WAKE_CLOSURE,   ///< The top of the stack has the address of a closure, whose first variable it is.
};

/// The addresses of the runtime's variables that tell whether the world is stopped for a collection. Either
/// all are known, or all are 0.
struct go_collector {
  __u64 is_stopping;                        ///< `sched.gcwaiting`, which is set whatever the reason.
  __u64 start_semaphore, finish_semaphore;  ///< Each is held while that end of the marking stops the world.
  __u64 phase;
};

/// What differs between programs. The recorder reads it from the file.
struct go_layout {
  __u64 text, text_bytes;
  __u64 all_goroutines;  ///< The address of the slice `runtime.allgs`; 0 if this Go is not understood.
  __s64 current_g;       ///< From the thread pointer.
  struct go_collector collector;
  __u64 wake_addresses[WEFT_GO_WAKE_SITES];
  __u8 wake_forms[WEFT_GO_WAKE_SITES];
  // Offsets in `g`, but for the last, which is in `m`.
  __u16 status, departure_count, saved_bp, current_goroutine;
};

/// An address that is 0 stays so.
static inline void relocate_go_address(__u64* address, __u64 bias) { *address += *address != 0 ? bias : 0; }

static inline void relocate_go_layout(struct go_layout* layout, __u64 bias) {
  layout->text += bias;
  relocate_go_address(&layout->all_goroutines, bias);
  relocate_go_address(&layout->collector.is_stopping, bias);
  relocate_go_address(&layout->collector.start_semaphore, bias);
  relocate_go_address(&layout->collector.finish_semaphore, bias);
  relocate_go_address(&layout->collector.phase, bias);
  // No probe is hit at one that is not in use.
  for (int site = 0; site < WEFT_GO_WAKE_SITES; ++site) layout->wake_addresses[site] += bias;
}

struct go_process {
  struct go_layout layout;
  __u64 exec_id;
  __s32 pid;
  __u32 serial;  ///< Differs from that of any other process or program.
  /// Unless 0, the process has yet to exec this file. Until then the layout has the file's own addresses,
  /// and its `text` is at `text_offset` in the file.
  __u64 awaited_inode, text_offset;
  /// How long it may yet spend on looking at all its goroutines, and at those in `serving`.
  __s64 credit_ns, serving_credit_ns;
  __u64 credited_ns;  ///< When those last grew.
  __u64 wake_counts[WEFT_GO_WAKE_SITES];
  __u32 has_served;
  __u32 next_index;  ///< In `runtime.allgs`.
  /// Counts the moments at which one of its threads could have looked at its goroutines.
  __u64 look_count;
  __u64 look_ns[WEFT_GO_LOOKS];  ///< The latest of those, by their count.
  /// The goroutines that have read from a client and not yet written to one.
  struct go_serving {
    __u64 address, since_ns;
  } serving[WEFT_GO_SERVING];
};

enum goroutine_state {
  GOROUTINE_NONE,
  GOROUTINE_RUNNING,
  GOROUTINE_RUNNABLE,
  GOROUTINE_WAITING,
  GOROUTINE_STOPPED,  ///< Runnable, while the world is stopped for a collection.
  GOROUTINE_LOCKED,   ///< Only as a signature: a program is updating it.
  GOROUTINE_STATE_ROOM = 8,
};

struct go_stack {
  __u32 frame_count;
  __u32 is_cut;
  __u32 frames[WEFT_GO_FRAMES];  ///< From the layout's `text`.
};

/// Of a `g` or an `m`.
struct go_key {
  __u64 address;
  __s32 pid;
  __u32 serial;
};

/// What a goroutine was doing when it was last seen.
struct goroutine {
  __u64 signature;  ///< Its state, plus a multiple of GOROUTINE_STATE_ROOM that tells this spell from others.
  __u64 id;
  __u64 since_ns, seen_ns;
  __u64 seen_look;  ///< The process's `look_count` at `seen_ns`.
  __s32 tid;  ///< The thread that it runs on or, if it is runnable, ran on before. 0 if that is not known.
  __u32 state;
  struct go_stack stack;  ///< Of a wait.
};

/// A RECORD_GOROUTINE says that a state has ended. A RECORD_GOROUTINE_WAKE has only the `id` of the goroutine
/// that is woken, and the waker's `stack`.
struct goroutine_record {
  struct record_header header;
  char name[WEFT_NAME_BYTES];
  __s32 tid, pid;
  __u64 text;
  union {
    __u64 until_ns;
    __u64 waker_id;  ///< 0 for a timer.
  };
  struct goroutine goroutine;
};

/// Until when a goroutine is known to have stayed as it was last seen. Only a thread of its process can have
/// changed it, and that has had a chance to look within one period of the samples.
static inline __u64 goroutine_known_until(const struct go_process* process, const struct goroutine* goroutine,
                                          __u64 now_ns) {
  const __u64 seen_look = goroutine->seen_look, seen_ns = goroutine->seen_ns;
  const __u64 missed_count = process->look_count - seen_look;
  const __u64 next_ns = missed_count == 0              ? now_ns
                        : missed_count < WEFT_GO_LOOKS ? process->look_ns[(seen_look + 1) % WEFT_GO_LOOKS]
                                                       : seen_ns;
  const __u64 until_ns = next_ns > seen_ns ? next_ns : seen_ns;
  return until_ns < now_ns ? until_ns : now_ns;
}
