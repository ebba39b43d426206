#pragma once

// What a walk over Python's frames keeps, and how it reads the interpreter's memory.
//
// The work is kept in a map, where the verifier follows no value, so it checks each step only once. As in
// stacks.h, a task that is not `is_current` can be read only by a program that may sleep.

#include "capture/bpf/programs/state.h"
#include "capture/bpf/python_records.h"

enum {
  /// Any offset in a python_layout is within this.
  PYTHON_COPY_BYTES = 256 + 8,
  FRAME_WINDOW_BYTES = 1024,
  HASHED_WORDS = 34,
  HASHED_WORDS_IN_STEP = 8,
};

struct python_walk {
  struct python_process process;
  __u64 frame, c_frame;
  __u64 window_begin, window_end;  ///< The addresses of what `frame_copies` begins with.
  __u64 code_type;                 ///< The address of PyCode_Type, once an object has been found to have it.
  __u64 code_address, id;          ///< Of the object in `code_copy`.
  __u64 parts[PYTHON_PART_COUNT];  ///< The addresses of the present code object's.
  __u64 hashed_parts[PYTHON_PART_COUNT], hashes[PYTHON_PART_COUNT];
  __u64 word, hash, object_words;
  __u32 used_bytes;  ///< Of `code_parts`.
  bool is_whole;     ///< Every part could be read.
  /// A window on the thread's stack of frames, and then room for a frame that lies elsewhere.
  __u8 frame_copies[FRAME_WINDOW_BYTES + PYTHON_COPY_BYTES] __attribute__((aligned(8)));
  __u8 code_copy[PYTHON_COPY_BYTES];
  __u64 object[HASHED_WORDS];
  struct python_stack stack;
  struct python_code code;
  char code_parts[WEFT_PYTHON_NAME_BYTES + WEFT_PYTHON_FILE_BYTES + WEFT_PYTHON_LINES_BYTES];
};

/// One for each of the drafts in stacks.h.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct python_walk);
} python_walks SEC(".maps");

struct python_reader {
  struct python_walk* walk;
  struct task_struct* task;
};

static __always_inline bool read_python(const struct python_reader* reader, bool is_current, void* to,
                                        __u32 size, __u64 from) {
  return (is_current ? bpf_probe_read_user(to, size, (void*)from)
                     : bpf_copy_from_user_task(to, size, (void*)from, reader->task, 0)) == 0;
}

/// 0 if it cannot be read.
static __always_inline __u64 python_word(const struct python_reader* reader, bool is_current, __u64 from) {
  __u64 word;
  read_python(reader, is_current, &word, sizeof word, from);
  return word;
}

static __always_inline __u64 word_in(const void* copy, __u8 offset) {
  return *(const __u64*)((const char*)copy + offset);
}
