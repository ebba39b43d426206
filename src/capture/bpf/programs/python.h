#pragma once

// A thread's Python frames, read from CPython's own structures.

#include "capture/bpf/programs/python_code.h"

/// Where the C libraries keep the values of pthread keys, from the thread pointer.
enum { GLIBC_KEY_BLOCKS = 0x510, GLIBC_KEYS_IN_BLOCK = 32, GLIBC_KEY_BYTES = 16, MUSL_KEYS = 0x80 };

enum {
  /// Beyond the frames that fit, the walk goes on to the next entry, which places them among the native ones.
  MOST_PYTHON_STEPS = 1280,
};

/// By pid. A child gets its parent's entry here, and the recorder does the rest.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 8192);
  __type(key, __s32);
  __type(value, struct python_process);
} python_processes SEC(".maps");

static __always_inline void inherit_python(__s32 parent_pid, __s32 pid) {
  const struct python_process* const parent = bpf_map_lookup_elem(&python_processes, &parent_pid);
  if (!parent) return;
  struct python_process child = *parent;
  child.salt = bpf_ktime_get_ns();
  bpf_map_update_elem(&python_processes, &pid, &child, BPF_ANY);
}

static __always_inline void add_python_frame(struct python_walk* walk, struct python_frame frame) {
  const __u64 count = *(volatile __u32*)&walk->stack.thread.frame_count;
  if (count >= WEFT_PYTHON_FRAMES) return;
  walk->stack.frames[count] = frame;
  walk->stack.thread.frame_count = (__u32)count + 1;
}

/// A copy of `walk->frame`; null if it cannot be read. A function's frame mostly lies just above its
/// caller's, so one read serves several. Those of generators and of C's calls lie elsewhere, and leave the
/// window as it is.
static __always_inline const __u8* copy_frame(struct python_reader* reader, bool is_current) {
  struct python_walk* const walk = reader->walk;
  const __u64 frame = walk->frame, size = (__u64)walk->process.layout.frame_owner + 1;
  if (frame < walk->window_begin || frame + size > walk->window_end) {
    if (walk->window_begin - frame > FRAME_WINDOW_BYTES) {
      __u8* const copy = walk->frame_copies + FRAME_WINDOW_BYTES;
      if (!read_python(reader, is_current, copy, (__u32)size, frame)) return 0;
      if (copy[size - 1] == PY_OWNED_BY_THREAD) walk->window_begin = walk->window_end = frame;
      return copy;
    }
    // The page before may not be in memory.
    __u64 window_size = frame % WEFT_PAGE_BYTES + size;
    barrier_var(window_size);
    if (window_size > FRAME_WINDOW_BYTES) window_size = FRAME_WINDOW_BYTES;
    walk->window_end = frame + size;
    walk->window_begin = walk->window_end - window_size;
    if (!read_python(reader, is_current, walk->frame_copies, (__u32)window_size, walk->window_begin))
      return 0;
  }
  return walk->frame_copies + (frame - *(volatile __u64*)&walk->window_begin) % FRAME_WINDOW_BYTES;
}

/// Returns false if the frame has no code object, as can be when a sample
/// catches the interpreter in the middle of a call or a return.
static __always_inline bool add_function(struct python_reader* reader, bool is_current, const __u8* frame) {
  struct python_walk* const walk = reader->walk;
  const struct python_layout* const layout = &walk->process.layout;
  const __u64 code = word_in(frame, layout->frame_code) & ~(__u64)PY_REFERENCE_TAGS;
  if (code != walk->code_address) {
    if (!read_python(reader, is_current, walk->code_copy, layout->code_instructions, code)) return false;
    const __u64 type = word_in(walk->code_copy, PY_OBJECT_TYPE);
    if (type != walk->code_type &&
        python_word(reader, is_current, type + PY_TYPE_BASIC_SIZE) != layout->code_instructions)
      return false;
    walk->code_type = type;
    walk->code_address = code;
    identify_code(reader, is_current, code);
  }
  const __s64 offset = (__s64)(word_in(frame, PY_FRAME_INSTRUCTION) - code - layout->code_instructions);
  // As in a traceback, a function that has not begun is left out.
  if (offset < 2 * (__s64)(__u32)word_in(walk->code_copy, layout->code_first_traceable) &&
      frame[layout->frame_owner] != PY_OWNED_BY_GENERATOR)
    return true;
  add_python_frame(walk, (struct python_frame){walk->id, (__u32)offset, PYTHON_FUNCTION});
  return true;
}

/// Takes one frame. Returns 1 to end the walk.
static __always_inline long python_step(struct python_reader* reader, bool is_current) {
  struct python_walk* const walk = reader->walk;
  const struct python_layout* const layout = &walk->process.layout;
  __u64 entry = walk->frame;
  const __u8* const frame = entry != 0 ? copy_frame(reader, is_current) : 0;
  if (!frame) return 1;
  if (frame[layout->frame_owner] < PY_OWNED_BY_C) {
    if (walk->stack.thread.frame_count >= WEFT_PYTHON_FRAMES - 1) {
      walk->stack.thread.is_cut = true;
    } else if (!add_function(reader, is_current, frame)) {
      return 1;
    }
    entry = 0;
    if (layout->frame_is_entry != 0 && frame[layout->frame_is_entry] != 0) {
      entry = walk->c_frame;
      walk->c_frame = python_word(reader, is_current, entry + layout->c_frame_previous);
    }
  }
  walk->frame = word_in(frame, layout->frame_previous);
  if (entry == 0) return 0;
  add_python_frame(walk, (struct python_frame){.value = entry, .kind = PYTHON_ENTRY});
  return walk->stack.thread.frame_count >= WEFT_PYTHON_FRAMES;
}

static long own_python_step(__u32 step __attribute__((unused)), void* reader) {
  return python_step(reader, true);
}
static long others_python_step(__u32 step __attribute__((unused)), void* reader) {
  return python_step(reader, false);
}

/// The thread's PyThreadState; 0 if it has none. A real one names its thread.
static __always_inline __u64 find_thread_state(const struct python_reader* reader, bool is_current,
                                               const struct python_process* process) {
  const __u64 self = reader->task->thread.fsbase;
  const __u64 key =
      (__u32)python_word(reader, is_current, process->runtime + process->layout.runtime_thread_key);
  const __u64 block =
      python_word(reader, is_current, self + GLIBC_KEY_BLOCKS + key / GLIBC_KEYS_IN_BLOCK * sizeof(__u64));
  __u64 state =
      python_word(reader, is_current, block + key % GLIBC_KEYS_IN_BLOCK * GLIBC_KEY_BYTES + sizeof(__u64));
  if (python_word(reader, is_current, state + process->layout.thread_pointer) == self) return state;
  state = python_word(reader, is_current,
                      python_word(reader, is_current, self + MUSL_KEYS) + key * sizeof(__u64));
  return python_word(reader, is_current, state + process->layout.thread_pointer) == self ? state : 0;
}

/// Fills the python_stack of the walk at `index`. Returns its size, which is 0 unless the thread is Python's.
static __always_inline __u32 walk_python(struct task_struct* task, bool is_current, __s32 pid, __u32 index) {
  const struct python_process* const process = bpf_map_lookup_elem(&python_processes, &pid);
  if (!process || process->exec_id != task->self_exec_id) return 0;
  struct python_walk* const walk = bpf_map_lookup_elem(&python_walks, &index);
  if (!walk) return 0;
  walk->process = *process;
  const struct python_layout* const layout = &walk->process.layout;
  struct python_reader reader = {walk, task};
  struct python_thread* const thread = &walk->stack.thread;
  const __u64 state = find_thread_state(&reader, is_current, &walk->process);
  if (state == 0) return 0;
  *thread = (struct python_thread){.state = state};
  const __u64 interpreter = python_word(&reader, is_current, state + PY_THREAD_INTERPRETER);
  thread->is_collecting =
      (__u8)python_word(&reader, is_current, interpreter + layout->interpreter_is_collecting);
  thread->gil = layout->runtime_gil != 0
                    ? walk->process.runtime + layout->runtime_gil
                    : python_word(&reader, is_current, interpreter + layout->interpreter_gil);
  thread->holder = python_word(&reader, is_current, thread->gil + PY_GIL_HOLDER);
  thread->own_id = python_word(&reader, is_current, state + layout->thread_pointer + sizeof(__u64));
  thread->holder_own_id =
      (__u32)python_word(&reader, is_current, thread->holder + layout->thread_pointer + sizeof(__u64));
  walk->frame = walk->c_frame = python_word(&reader, is_current, state + layout->thread_frame);
  if (layout->has_c_frames)
    walk->frame = python_word(&reader, is_current, walk->c_frame + layout->c_frame_frame);
  walk->code_type = walk->code_address = ~0ULL;
  walk->window_begin = walk->window_end = 0;
  __builtin_memset(walk->hashed_parts, 0, sizeof walk->hashed_parts);
  bpf_loop(MOST_PYTHON_STEPS, is_current ? own_python_step : others_python_step, &reader, 0);
  thread->is_cut |= walk->frame != 0;
  return sizeof *thread + thread->frame_count * sizeof(struct python_frame);
}

/// It is global so as to be verified once in each program.
__noinline int walk_own_python(__s32 pid, __u32 index) {
  return (int)walk_python(bpf_get_current_task_btf(), true, pid, index);
}

/// What that walk has found; null for a bad index.
static __always_inline struct python_stack* python_stack_at(__u32 index) {
  struct python_walk* const walk = bpf_map_lookup_elem(&python_walks, &index);
  return walk ? &walk->stack : 0;
}
