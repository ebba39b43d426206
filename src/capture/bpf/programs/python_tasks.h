#pragma once

// Which of asyncio's tasks a thread runs. capture/python/await_log.hpp says what for.

#include "capture/bpf/programs/python.h"

struct task_search {
  const struct python_layout* layout;
  __u64 frame;
  __u64 outermost;  ///< Of the frames so far that are a generator's or a coroutine's.
};

static long pass_frame(__u32 step __attribute__((unused)), struct task_search* search) {
  const __u64 frame = search->frame;
  if (frame == 0) return 1;
  __u8 owner;
  if (bpf_probe_read_user(&owner, sizeof owner, (void*)(frame + search->layout->frame_owner)) != 0) return 1;
  if (owner == PY_OWNED_BY_GENERATOR) search->outermost = frame;
  search->frame = python_word(0, true, frame + search->layout->frame_previous);
  return 0;
}

/// Returns whether the current thread is Python's, and sets `id` if it is in a coroutine. It is global so as
/// to be verified once.
__noinline int find_python_task(__s32 pid, __u64* id) {
  const struct python_process* const process = bpf_map_lookup_elem(&python_processes, &pid);
  const struct python_reader reader = {.task = bpf_get_current_task_btf()};
  if (!id || !process || process->exec_id != reader.task->self_exec_id) return false;
  const struct python_layout* const layout = &process->layout;
  const __u64 state = find_thread_state(&reader, true, process);
  if (state == 0) return false;
  struct task_search search = {layout, python_word(&reader, true, state + layout->thread_frame), 0};
  if (layout->has_c_frames) search.frame = python_word(&reader, true, search.frame + layout->c_frame_frame);
  bpf_loop(MOST_PYTHON_STEPS, pass_frame, &search, 0);
  if (search.frame != 0 || search.outermost == 0) return true;
  const __u64 code = python_word(&reader, true, search.outermost + layout->frame_code);
  *id = python_task_id(search.outermost, code & ~(__u64)PY_REFERENCE_TAGS);
  return true;
}
