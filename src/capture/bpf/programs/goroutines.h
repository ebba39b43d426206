#pragma once

// Follows goroutines without a probe on Go's scheduler, where a trap would cost more than the switch itself.
//
// A goroutine changes only while a thread of its process runs. So the threads look at the goroutines as they
// leave their CPUs and at each sample of the clock, and no change stays unseen for longer than one period.
// Each process has a budget for that. A thread always looks at its own goroutine, and in a large program
// those that serve a request have half of the budget to themselves.
//
// Only a waker cannot be seen afterwards, so the runtime's calls that end a wait for a lock, a channel or a
// condition have probes. The recorder removes any that is hit often.

#include "capture/bpf/programs/goroutine_states.h"

enum {
  /// Each of a process's two credits grows by one part in this many of the clock, and of its own CPU time.
  GO_LOOK_SHARE = 200,
  MOST_GO_CREDIT_NS = 10 * 1000 * 1000,
  /// A look at a program with no more than this many takes in all of them.
  FEW_GOROUTINES = 256,
  /// Interrupts are off during a look, so it stops after this much work. An unchanged goroutine counts as 1.
  GO_LOOK_WORK = 640,
  GO_CHANGE_WORK = 8,
  /// A goroutine that has not answered its client for this long gives way to others.
  GO_SERVING_LIFETIME_S = 30,
};

/// Null unless the task is of a Go program.
static __always_inline struct go_process* go_process_of(struct task_struct* task, struct thread* thread) {
  struct go_process* const process = thread ? bpf_map_lookup_elem(&go_processes, &thread->pid) : 0;
  return process && process->exec_id == task->self_exec_id && task->mm ? process : 0;
}

/// For a new mapping of code, which has the file's first byte at `file_address`. A server can answer sooner
/// after its exec than the recorder can read its file, so the recorder reads a launched one beforehand.
__noinline int start_awaited_go(__s32 pid, __u64 inode, __u64 file_address) {
  struct go_process* const process = bpf_map_lookup_elem(&go_processes, &pid);
  if (!process || process->awaited_inode == 0 || process->awaited_inode != inode) return 0;
  relocate_go_layout(&process->layout, file_address + process->text_offset - process->layout.text);
  process->awaited_inode = 0;
  process->exec_id = bpf_get_current_task_btf()->self_exec_id;
  return 0;
}

/// The `g` on whose stack the thread runs. The runtime's own have the id 0.
static __always_inline __u64 current_g(struct task_struct* task, const struct go_process* process) {
  return task->thread.fsbase != 0 ? go_word(task->thread.fsbase + process->layout.current_g) : 0;
}

static __always_inline __u64 goroutine_id(const struct go_process* process, __u64 g) {
  return g != 0 ? go_word(g + process->layout.status + GO_G_STATUS_TO_ID) : 0;
}

/// A variable, as the verifier would follow a constant through every step of a look.
volatile __s64 go_look_work = GO_LOOK_WORK;

struct go_look {
  struct go_process* process;
  __u64 now_ns;
  __u64 array, count, index;
  __s64 work_left;
};

static __always_inline enum goroutine_news visit_in_look(struct go_look* look, __u64 address) {
  const enum goroutine_news news = visit_goroutine(look->process, address, look->now_ns);
  look->work_left -= news == GOROUTINE_HAS_CHANGED ? GO_CHANGE_WORK : 1;
  return news;
}

static long visit_next_serving(__u32 step, struct go_look* look) {
  __u64 index = look->index + step;
  barrier_var(index);
  struct go_serving* const serving = &look->process->serving[index % WEFT_GO_SERVING];
  const __u64 address = serving->address;
  if (address != 0 && visit_in_look(look, address) == GOROUTINE_IS_GONE) serving->address = 0;
  return look->work_left <= 0;
}

static long visit_next_goroutine(__u32 step __attribute__((unused)), struct go_look* look) {
  look->index = (look->index + 1) % look->count;
  visit_in_look(look, go_word(look->array + look->index * sizeof(__u64)));
  return look->work_left <= 0;
}

static __always_inline void pay_for_look(__s64* credit_ns, struct go_look* look) {
  const __u64 begin_ns = look->now_ns;
  look->now_ns = bpf_ktime_get_ns();
  // A virtual CPU can be taken away in the middle.
  const __u64 most_ns = GO_LOOK_WORK * 1000, taken_ns = look->now_ns - begin_ns;
  *credit_ns -= (__s64)(taken_ns < most_ns ? taken_ns : most_ns);
}

/// CPUs that do this at once can lose some credit or some debt, which is as good as exact.
static __always_inline void add_credit(__s64* credit_ns, __u64 time_ns) {
  const __s64 sum_ns = *credit_ns + (__s64)(time_ns / GO_LOOK_SHARE);
  *credit_ns = sum_ns < MOST_GO_CREDIT_NS ? sum_ns : MOST_GO_CREDIT_NS;
}

__noinline int look_at_other_goroutines(struct go_process* process, __u64 now_ns) {
  __u64 slice[2];
  if (!process || (process->credit_ns <= 0 && process->serving_credit_ns <= 0) ||
      bpf_probe_read_user(slice, sizeof slice, (void*)process->layout.all_goroutines) != 0 || slice[1] == 0)
    return 0;
  // Each look starts at another place, as it may not get to the end.
  struct go_look look = {process, now_ns, slice[0], slice[1], now_ns, go_look_work};
  if (look.count <= FEW_GOROUTINES) {
    if (process->credit_ns <= 0) {
      process->credit_ns += process->serving_credit_ns;
      process->serving_credit_ns = 0;
    }
  } else if (process->serving_credit_ns > 0) {
    bpf_loop(WEFT_GO_SERVING, visit_next_serving, &look, 0);
    pay_for_look(&process->serving_credit_ns, &look);
  }
  if (process->credit_ns <= 0) return 0;
  look.index = process->next_index;
  look.work_left = go_look_work;
  bpf_loop(look.count < GO_LOOK_WORK ? (__u32)look.count : GO_LOOK_WORK, visit_next_goroutine, &look, 0);
  process->next_index = (__u32)look.index;
  pay_for_look(&process->credit_ns, &look);
  return 0;
}

/// The goroutine that the current thread works for, also while it is on the runtime's stack or in C; 0 for
/// none.
static __always_inline __u64 own_goroutine(struct task_struct* task, struct thread* thread,
                                           struct go_process* process) {
  const __u64 g = current_g(task, process), m = g != 0 ? go_word(g + GO_G_THREAD) : 0;
  if (m == 0) return 0;
  if (thread->go_thread != m + process->serial) {
    const struct go_key key = go_key_of(process, m);
    if (bpf_map_update_elem(&go_threads, &key, &thread->tid, BPF_ANY) == 0)
      thread->go_thread = m + process->serial;
  }
  return go_word(m + process->layout.current_goroutine);
}

/// As the current thread leaves its CPU, or is sampled for that much time. Interrupts are off.
__noinline int look_at_goroutines(__u64 sampled_ns) {
  struct task_struct* const task = bpf_get_current_task_btf();
  struct thread* const thread = thread_of(task);
  struct go_process* const process = go_process_of(task, thread);
  if (!thread || !process || process->layout.all_goroutines == 0) return 0;
  const __u64 now_ns = bpf_ktime_get_ns();
  const __u64 look = __sync_fetch_and_add(&process->look_count, 1) + 1;
  process->look_ns[look % WEFT_GO_LOOKS] = now_ns;
  const __u64 credited_ns = process->credited_ns;
  if (sampled_ns != 0 || now_ns > credited_ns + GO_BRIEF_NS) {
    const __u64 time_ns = (now_ns > credited_ns ? now_ns - credited_ns : 0) + sampled_ns;
    process->credited_ns = now_ns;
    add_credit(&process->credit_ns, time_ns);
    add_credit(&process->serving_credit_ns, time_ns);
  }
  const __u64 own = own_goroutine(task, thread, process), last = thread->goroutine;
  thread->goroutine = own;
  if (last != 0 && last != own) visit_goroutine(process, last, now_ns);
  if (own != 0) visit_goroutine(process, own, now_ns);
  return look_at_other_goroutines(process, now_ns);
}

enum go_socket_call { GO_CALLS_SERVER, GO_READS_REQUEST, GO_REPLIES, GO_REPLIES_LATE };

/// For the current thread's call on a socket. Returns what socket_record has as its `goroutine`.
__noinline __u64 note_go_socket_call(int call, __u64 now_ns) {
  struct task_struct* const task = bpf_get_current_task_btf();
  struct thread* const thread = thread_of(task);
  struct go_process* const process = go_process_of(task, thread);
  if (!thread || !process) return 0;
  if (process->layout.all_goroutines == 0) return ~0ULL;
  __u64 g = current_g(task, process), id = goroutine_id(process, g);
  if (id == 0 || call == GO_REPLIES_LATE) {
    g = own_goroutine(task, thread, process);
    id = goroutine_id(process, g);
  }
  if (id == 0 || call == GO_CALLS_SERVER) return id;

  __u64 index = g * 0x9e3779b97f4a7c15 >> 32;
  barrier_var(index);
  struct go_serving* serving = &process->serving[index % WEFT_GO_SERVING];
  struct go_serving* const spare = &process->serving[(index ^ 1) % WEFT_GO_SERVING];
  const __u64 oldest_ns = now_ns - GO_SERVING_LIFETIME_S * 1000000000ULL;
  if (serving->address != g &&
      (spare->address == g || (serving->address != 0 && serving->since_ns > oldest_ns)))
    serving = spare;
  if (call == GO_READS_REQUEST) {
    if (serving->address == 0 || serving->address == g || serving->since_ns <= oldest_ns)
      *serving = (struct go_serving){g, now_ns};
    if (!process->has_served) process->has_served = true;
    thread->goroutine = g;
    return id;
  }
  if (serving->address == g) serving->address = 0;
  // Its last wait is reported before the request ends.
  if (call == GO_REPLIES_LATE) visit_goroutine(process, g, now_ns);
  return id;
}

SEC("uprobe")
int on_goroutine_wake(struct pt_regs* registers) {
  struct task_struct* const task = bpf_get_current_task_btf();
  struct thread* const thread = thread_of(task);
  struct go_process* const process = go_process_of(task, thread);
  if (!thread || !process) return 0;
  const __u64 ip = registers->ip, sp = registers->sp, bp = registers->bp;
  __u64 woken = registers->ax, site = 0;
  while (site < WEFT_GO_WAKE_SITES - 1 && process->layout.wake_addresses[site] != ip) ++site;
  ++process->wake_counts[site];
  if (control.is_paused || !thread->is_recorded || process->layout.wake_addresses[site] != ip) return 0;
  if (process->layout.wake_forms[site] == GO_WAKE_WAITER) woken = go_word(woken);
  if (process->layout.wake_forms[site] == GO_WAKE_CLOSURE) woken = go_word(go_word(sp) + sizeof(__u64));

  const struct go_key key = go_key_of(process, woken);
  struct goroutine* const known = bpf_map_lookup_elem(&goroutines, &key);
  if (!known || known->state != GOROUTINE_WAITING) return 0;
  const __u64 now_ns = bpf_ktime_get_ns();
  if (update_goroutine(process, woken, now_ns) != GOROUTINE_IS_UNCHANGED || known->since_ns > now_ns ||
      !can_afford_go_record(now_ns - known->since_ns, now_ns))
    return 0;
  __u64 stamp = 0;
  struct goroutine_record* const record = reserve_go_record(process, RECORD_GOROUTINE_WAKE, now_ns, &stamp);
  if (!record) return 0;
  const __u64 g = current_g(task, process);
  record->waker_id = goroutine_id(process, g);
  record->goroutine.id = known->id;
  walk_go_frames(process, &record->goroutine.stack, ip, bp, go_word(g + GO_G_STACK_HIGH));
  const bool has_waker = record->waker_id != 0;
  submit(record, stamp);
  // What the waker did until now has ended too.
  if (has_waker) visit_goroutine(process, own_goroutine(task, thread, process), now_ns);
  return 0;
}
