#pragma once

// What the BPF programs and the recorder share. It is C, so that both can include it.
//
//   a ring for each CPU   switches, wake-ups, execs, throttling, calls on sockets and goroutines: very many
//   one stack ring        stacks, and the changes to processes that unwinding them depends on, in causal
//                         order
//   the iterators' files  a process_record for each thread that starts or stops being followed; a
//                         stack_record for each thread that is waiting; the address of each socket
//
// Ids are those of the recorder's pid namespace. A thread that has none there gets the host's, negated.

#include <linux/types.h>

enum {
  WEFT_NAME_BYTES = 16,
  WEFT_PATH_BYTES = 4096,
  WEFT_COMPONENT_BYTES = 256,
  WEFT_WAIT_PATH_BYTES = 512,
  WEFT_KERNEL_FRAMES = 127,
  WEFT_REGISTER_COUNT = 21,  ///< Of x86-64's struct pt_regs.
  WEFT_PAGE_BYTES = 4096,
  WEFT_SYSCALL_COUNT = 512,
  /// An iterator's file takes at most 32 KiB at a time, of which a page may be in use.
  WEFT_LISTED_STACK_BYTES = 24 * 1024,
  WEFT_WANTED_PROCESSES = 4096,
  WEFT_PAYLOAD_BYTES = 31 * 1024,
  WEFT_RING_SPILL_BYTES = 32 * 1024,  ///< More than any record of a CPU's ring.
  WEFT_STAMP_SIZE_BITS = 16,
  WEFT_UNKNOWN_PRIORITY = 140,  ///< One beyond the lowest.
};

/// A CPU's ring: this, then `settings.ring_bytes` of records, then room for one that runs past their end.
///
/// Each record follows an 8-byte stamp, which is written last: the record's position and size, mixed with a
/// random salt. So no old record can be taken for a new one, whatever bytes a socket has put in it.
struct event_ring {
  __u64 head;  ///< The position of the next record. Positions only grow.
  __u8 after_head[120];
  volatile __u64 tail;  ///< The recorder has read up to here.
  __u8 after_tail[120];
};

static inline __u64 ring_bytes_of(__u64 record_size) { return (sizeof(__u64) + record_size + 7) / 8 * 8; }

enum record_kind {
  RECORD_SWITCH,
  RECORD_WAKING,
  RECORD_WAKEUP_NEW,
  RECORD_EXEC,
  RECORD_THROTTLE_BEGIN,
  RECORD_THROTTLE_END,  ///< As the thread gets a CPU, which can be well after the throttling has ended.

  RECORD_RECEIVE,  ///< This and the next five are socket_records.
  RECORD_SEND,
  RECORD_CONNECT,
  RECORD_CLOSE,
  RECORD_PYTHON_TASK,  ///< Before a RECORD_SEND. It is followed by the python_task_id() of the writer.
  RECORD_ENDPOINTS,

  RECORD_GOROUTINE,  ///< This and the next are in go_records.h.
  RECORD_GOROUTINE_WAKE,

  RECORD_WAITER_STACK,   ///< At the end of a wait.
  RECORD_WAITING_STACK,  ///< During one.
  RECORD_WAKER_STACK,
  RECORD_SAMPLE,
  RECORD_PAGE_FAULT,
  RECORD_CRASH,

  RECORD_MAPPING,
  RECORD_VDSO,     ///< A mapping_record with only `begin`.
  RECORD_COMMAND,  ///< A mapping_record whose `path` is a new program's arguments, each ended by a NUL.
  RECORD_FORK,
  RECORD_PROCESS_END,
  RECORD_FOLLOWED,
  RECORD_UNFOLLOWED,
};

enum socket_flag {
  SOCKET_IS_SERVER = 1 << 0,  ///< It was accepted.
  SOCKET_IS_NEW = 1 << 1,     ///< Any earlier one with this address has gone.
  SOCKET_USES_IO_URING = 1 << 2,
  SOCKET_LACKS_BYTES = 1 << 3,  ///< Those that follow the record could not be read.
};

enum record_flag {
  FLAG_RECORDED = 1 << 0,  ///< The thread that leaves its CPU, or wakes another, is a recorded one.
  FLAG_PREEMPTED = 1 << 1,
  FLAG_AFTER_OTHERS = 1 << 2,  ///< A bystander got its CPU from another bystander.
  FLAG_HARD_INTERRUPT = 1 << 3,
  FLAG_SOFT_INTERRUPT = 1 << 4,
  FLAG_BY_SIGNAL = 1 << 5,
  FLAG_IN_KERNEL = 1 << 6,
  FLAG_HAS_USER_STACK = 1 << 7,
};

struct record_header {
  __u64 time_ns;
  __u32 lost_count;  ///< How many records this CPU has so far failed to put in this ring.
  __u16 cpu;
  __u8 kind;
  __u8 flags;
};

/// Where a thread left its CPU.
struct wait_place {
  __u64 futex;    ///< 0 for none.
  __s16 syscall;  ///< -1 for none.
  /// A hash of the user's instruction and stack pointers, the state and the kind of file; 0 outside a system
  /// call.
  __u16 site;
  __u8 is_compat;
  __u8 is_futex_private;
  __u16 state;  ///< The task's state and exit state together.
};

struct switch_record {
  struct record_header header;
  char prev_name[WEFT_NAME_BYTES], next_name[WEFT_NAME_BYTES];
  __s32 prev_tid, prev_pid, next_tid;
  __s16 prev_priority, next_priority;
  union {
    struct wait_place wait;  ///< With FLAG_RECORDED.
    __u64 held_ns;           ///< Otherwise: for how long the bystander had the CPU. 0 if that is not known.
  };
};

struct wake_record {
  struct record_header header;
  char name[WEFT_NAME_BYTES], waker_name[WEFT_NAME_BYTES];
  __s32 tid, waker_tid, waker_pid;
  __s16 priority;
  __u16 last_cpu;
};

struct exec_record {
  struct record_header header;
  char name[WEFT_NAME_BYTES];
  __s32 pid, old_tid;
  char path[WEFT_PATH_BYTES];
};

/// A path is its components from the last to the first, each ended by a NUL.
enum path_state {
  PATH_CUT,
  PATH_WHOLE,
  PATH_UNLINKED,  ///< The name of something that no folder holds, such as a memfd or an eventfd.
};

/// A thread's wait for a CPU, under a cgroup's quota.
struct throttle_record {
  struct record_header header;
  __s32 tid;
  __u8 began_throttled;
  __u8 path_state;
  __u64 runnable_since_ns;
  __u64 throttled_ns;  ///< Of the cgroup, on all CPUs, in the spells that have ended during the wait.
  __u64 quota_ns, period_ns, next_refill_ns;
  __u32 path_size;
  char path[WEFT_WAIT_PATH_BYTES + WEFT_COMPONENT_BYTES];
};

enum wait_object_kind { OBJECT_NONE, OBJECT_FILE, OBJECT_GIVEN_PATH, OBJECT_IPV4, OBJECT_IPV6, OBJECT_UNIX };

/// The file or socket that a system call waited on.
struct wait_object {
  __u8 kind;
  __u8 path_state;
  __be16 port;
  __u32 size;  ///< Of `bytes`: a path, the text of a path that the call was given, or an address.
  char bytes[WEFT_WAIT_PATH_BYTES + WEFT_COMPONENT_BYTES];
};

/// A RECORD_RECEIVE or RECORD_SEND is followed by the bytes that were copied, and a RECORD_ENDPOINTS by its
/// struct endpoints. The flags are those of socket_flag.
struct socket_record {
  struct record_header header;
  char name[WEFT_NAME_BYTES];
  __s32 tid, pid;
  __u64 socket;  ///< Its address in the kernel.
  __u64
      goroutine;  ///< The id of the one that makes the call; 0 for none, and all ones if it cannot be known.
  __u64 first_arrival_ns, last_arrival_ns;
  __u64 idle_ns;  ///< When the thread first slept in a poll since its last such record; 0 if it did not.
  __u32 size;
  __u16 sequence;     ///< Counts the socket's records of this kind, so a gap shows a loss.
  __u16 sleep_count;  ///< The thread's.
};

struct endpoints {
  __u64 client_socket;  ///< Of a Unix connection: the address of the end that connected.
  __u8 local_address[16];
  __u16 local_port;
  struct wait_object peer;
};

/// What has been copied of a user stack, from the stack pointer upwards.
struct stack_extent {
  __u32 size;
  __u32 wanted_size;
  __u32 missing_pages;  ///< A bit for each page that was not in memory, from the stack pointer's.
  /// If the thread has changed stacks, the bytes from this offset on are from that address on the other one.
  __u32 other_offset;
  __u64 other_address;
};

struct sample_place {
  __u64 ip;
  __u64 period;         ///< In nanoseconds, or in page faults.
  __u64 word_below_sp;  ///< 0 if it could not be read.
};

struct fatal_signal {
  __u64 address;
  __u32 signal;
  __u32 has_address;
};

struct stack_record {
  struct record_header header;
  char name[WEFT_NAME_BYTES];
  __s32 tid, pid;
  __u64 exec_id;
  __u64 code_pages;  ///< How many the process has mapped.
  union {
    __u64 off_cpu_ns;  ///< Of a wait, so far.
    struct sample_place sample;
    __s32 woken_tid;
    struct fatal_signal crash;
  };
  struct wait_place wait;
  struct wait_object object;
  __u32 kernel_frame_count;
  struct stack_extent user;
  __u32 python_size;  ///< Of the python_stack; 0 for none.
  __u32 draft_index;
  __u64 kernel_frames[WEFT_KERNEL_FRAMES];
  __u64 registers[WEFT_REGISTER_COUNT];
  // The user stack follows, and then the python_stack.
};

struct process_record {
  struct record_header header;
  __s32 pid, tid;
  __s32 parent_pid;  ///< Of a fork by a followed process; otherwise 0.
  __u64 root;        ///< The same for processes that have the same root folder, and so the same paths.
  __u64 exec_id;     ///< Changes when the process replaces its program, before the new one is mapped.
};

struct mapping_record {
  struct process_record process;
  __u64 begin, end, offset, inode;
  __u32 path_size;
  __u8 path_state;
  char path[WEFT_PATH_BYTES + WEFT_COMPONENT_BYTES];
};

/// What the programs need to know of a system call.
enum syscall_kind {
  SYSCALL_OTHER,
  SYSCALL_FUTEX,
  SYSCALL_DESCRIPTOR,  ///< Its first argument is one.
  SYSCALL_POLL,
  SYSCALL_SELECT,   ///< As epoll_wait is, too.
  SYSCALL_PATH,     ///< Its first argument is one.
  SYSCALL_PATH_AT,  ///< Its second argument is one.
  SYSCALL_RESTART,
  SYSCALL_AWAITS_SIGNAL,
  SYSCALL_MAPS,
};

/// Where a system call on a socket has its bytes.
enum buffer_kind {
  BUFFER_UNKNOWN,
  BUFFER_PLAIN,    ///< Its second argument points to them.
  BUFFER_VECTOR,   ///< That points to as many struct iovec as the third says.
  BUFFER_MESSAGE,  ///< That points to a struct msghdr.
  BUFFER_OF_FILE,  ///< They never pass through the program.
  BUFFER_CLOSES,
};

/// Fixed when the programs are loaded.
struct settings {
  __s64 preempt_count_offset;  ///< From a CPU's run queue to its preempt count.
  __u32 hard_interrupt_mask;   ///< In that count.
  __u32 pid_namespace;         ///< The recorder's, by its inode; 0 for the host's.
  __u32 stack_bytes;
  __u32 ring_count;
  __u64 ring_bytes, stack_ring_bytes;
  __u64 stamp_salt;
  /// Whether the kernel has a tracepoint in the thread that has just got a CPU. Without one, a waiter's stack
  /// can be read only as it leaves, before anyone knows whether it will be wanted.
  __u8 reads_stacks_after_waits;
  __u8 has_casts;                             ///< From Linux 6.2.
  __u8 has_socket_tracepoints;                ///< From Linux 6.3.
  __u8 syscall_kinds[2][WEFT_SYSCALL_COUNT];  ///< By is_compat and number.
  __u8 buffer_kinds[2][WEFT_SYSCALL_COUNT];
};

enum target_kind { TARGET_PROCESSES, TARGET_CGROUP, TARGET_SYSTEM };

/// Which of the waiting threads the iterator lists.
enum listing {
  LIST_NEW,       ///< Those whose wait began before they were recorded.
  LIST_UNLISTED,  ///< Those whose present wait has not been listed.
  LIST_ALL,
  LIST_PREVIEW,  ///< Those that blocked within control's times. It does not count as having listed them.
};

/// The recorder changes this while the programs run.
struct control {
  __u64 preview_from_ns, preview_until_ns;
  __u64 cgroup_id;
  __u64 cpu_root_id;  ///< The cgroup from which the paths of those with quotas are given.
  __u32 cgroup_hierarchy;
  __s32 recorder_pid;
  __u8 target_kind;
  __u8 includes_children;
  __u8 awaits_exec;  ///< The wanted process is recorded only from its next exec.
  __u8 records_commands;
  __u8 is_paused;
  __u8 listing;
  __u8 has_go;  ///< Whether a Go program has been among the recorded ones.
};

/// The counts are totals, so the recorder can read them at any time.
struct cpu_state {
  __u32 lost_count, lost_stack_count;
  __u32 lost_process_count;  ///< Threads that could not be followed, and changes that could not be reported.
  __u64 preempt_count_address;
  __u64 switched_ns;
  __u64 budget_spent_until_ns;
  __u64 payload_spent_until_ns;
  __u64 go_records_spent_until_ns;
  __u8 has_passed_between_bystanders;
  __u8 owes_waiter_stack;
  __u64 owed_off_cpu_ns;
};
