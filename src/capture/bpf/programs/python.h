#pragma once

// A thread's Python frames, read from CPython's own structures.
//
// Names are read here too, since a code object or its whole process can be gone before the recorder looks.
// Each is sent once, under an id. An address is no id, as the next code object often gets it: the id covers
// the object's serial number, or in 3.11, which has none, the text of its name, file and lines.
//
// The work is kept in a map, where the verifier follows no value, so it checks each step only once. As in
// stacks.h, a task that is not `is_current` can be read only by a program that may sleep.

#include "capture/bpf/programs/state.h"
#include "capture/bpf/python_records.h"

// What is the same in every version.
enum {
  PY_OBJECT_TYPE = 8,
  PY_OBJECT_LENGTH = 16,
  PY_TYPE_BASIC_SIZE = 32,
  PY_BYTES_DATA = 32,
  PY_STR_STATE = 32,
  PY_STR_IS_COMPACT = 1 << 5,
  PY_STR_IS_ASCII = 1 << 6,
  PY_CODE_FILE = 112,
  PY_CODE_NAME = 120,
  PY_CODE_LINES = 136,
  PY_FRAME_INSTRUCTION = 56,
  PY_OWNED_BY_GENERATOR = 1,
  PY_OWNED_BY_C = 3,  ///< And any above.
  PY_REFERENCE_TAGS = 3,
  PY_THREAD_INTERPRETER = 16,
  PY_GIL_HOLDER = 8,
};

/// Where the C libraries keep the values of pthread keys, from the thread pointer.
enum { GLIBC_KEY_BLOCKS = 0x510, GLIBC_KEYS_IN_BLOCK = 32, GLIBC_KEY_BYTES = 16, MUSL_KEYS = 0x80 };

enum {
  /// Beyond the frames that fit, the walk goes on to the next entry, which places them among the native ones.
  MOST_PYTHON_STEPS = 1280,
  /// Any offset in a python_layout is within this.
  PYTHON_COPY_BYTES = 256 + 8,
  HASHED_WORDS = 34,
  HASHED_WORDS_IN_STEP = 8,
};

struct python_walk {
  struct python_process process;
  __u64 frame, c_frame;
  __u64 code_type;                 ///< The address of PyCode_Type, once an object has been found to have it.
  __u64 code_address, id;          ///< Of the object in `code_copy`.
  __u64 parts[PYTHON_PART_COUNT];  ///< The addresses of the present code object's.
  __u64 hashed_parts[PYTHON_PART_COUNT], hashes[PYTHON_PART_COUNT];
  __u64 word, hash, object_words;
  __u32 used_bytes;  ///< Of `code_parts`.
  bool is_whole;     ///< Every part could be read.
  __u8 frame_copy[PYTHON_COPY_BYTES] __attribute__((aligned(8))), code_copy[PYTHON_COPY_BYTES];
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

/// By pid. A child gets its parent's entry here, and the recorder does the rest.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 8192);
  __type(key, __s32);
  __type(value, struct python_process);
} python_processes SEC(".maps");

/// The ids that have been sent, each in the slot that its low bits give. The recorder can clear it.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, WEFT_PYTHON_SENT_SLOTS * sizeof(__u64));
} python_sent SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 2 << 20);
} python_code_ring SEC(".maps");

struct python_reader {
  struct python_walk* walk;
  struct task_struct* task;
};

static __always_inline void inherit_python(__s32 parent_pid, __s32 pid) {
  const struct python_process* const parent = bpf_map_lookup_elem(&python_processes, &parent_pid);
  if (!parent) return;
  struct python_process child = *parent;
  child.salt = bpf_ktime_get_ns();
  bpf_map_update_elem(&python_processes, &pid, &child, BPF_ANY);
}

static __always_inline bool read_python(const struct python_reader* reader, bool is_current, void* to,
                                        __u32 size, __u64 from) {
  return (is_current ? bpf_probe_read_user(to, size, (void*)from)
                     : bpf_copy_from_user_task(to, size, (void*)from, reader->task, 0)) == 0;
}

/// 0 if it cannot be read.
static __always_inline __u64 python_word(const struct python_reader* reader, bool is_current, __u64 from) {
  read_python(reader, is_current, &reader->walk->word, sizeof(__u64), from);
  return reader->walk->word;
}

static __always_inline __u64 word_in(const void* copy, __u8 offset) {
  return *(const __u64*)((const char*)copy + offset);
}

static __always_inline __u64 mix(__u64 hash, __u64 word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

/// Where the content of the str or bytes in `walk->object` begins.
static __always_inline __u64 content_offset(const struct python_walk* walk, __u32 part) {
  if (part == PYTHON_LINES) return PY_BYTES_DATA;
  return (word_in(walk->object, PY_STR_STATE) & PY_STR_IS_ASCII) != 0 ? walk->process.layout.ascii_text
                                                                      : walk->process.layout.other_text;
}

static __always_inline __u8 character_bytes(const struct python_walk* walk, __u32 part) {
  return part == PYTHON_LINES ? 1 : word_in(walk->object, PY_STR_STATE) >> 2 & 7;
}

/// Adds some words of the object in `walk->object` to its hash, but none beyond its end.
static long hash_words(__u32 step, void* reader) {
  struct python_walk* const walk = ((struct python_reader*)reader)->walk;
  __u64 first = (__u64)step * HASHED_WORDS_IN_STEP + PY_OBJECT_LENGTH / sizeof(__u64);
  barrier_var(first);
  if (first > HASHED_WORDS - HASHED_WORDS_IN_STEP) return 1;
  const __u64* const words = walk->object + first;
  const __s64 left = (__s64)(walk->object_words - first);
  __u64 hash = walk->hash;
#pragma unroll
  for (__s64 index = 0; index < HASHED_WORDS_IN_STEP; ++index) {
    // A branch would give the verifier more paths.
    __s64 beyond = index - left;
    barrier_var(beyond);
    hash = mix(hash, words[index] & (__u64)(beyond >> 63));
  }
  walk->hash = hash;
  return left <= HASHED_WORDS_IN_STEP;
}

static __always_inline long hash_part(__u32 part, struct python_reader* reader, bool is_current) {
  struct python_walk* const walk = reader->walk;
  if (part >= PYTHON_PART_COUNT) return 1;
  const __u64 object = walk->parts[part];
  // A caller is often in the same file, and no object is freed during a walk.
  if (walk->hashed_parts[part] == object) return 0;
  walk->hashed_parts[part] = object;
  if (!read_python(reader, is_current, walk->object, sizeof walk->object, object)) {
    // A short object can be the last before a page that is not in memory.
    __u64 size = WEFT_PAGE_BYTES - object % WEFT_PAGE_BYTES;
    barrier_var(size);
    if (size <= sizeof walk->object) read_python(reader, is_current, walk->object, (__u32)size, object);
  }
  const __u64 size =
      content_offset(walk, part) + word_in(walk->object, PY_OBJECT_LENGTH) * character_bytes(walk, part);
  walk->object_words = (size + sizeof(__u64) - 1) / sizeof(__u64);
  walk->hash = 0;
  bpf_loop(HASHED_WORDS / HASHED_WORDS_IN_STEP, hash_words, reader, 0);
  walk->hashes[part] = walk->hash;
  return 0;
}

static __always_inline long copy_part(__u32 part, const struct python_reader* reader, bool is_current) {
  struct python_walk* const walk = reader->walk;
  if (part >= PYTHON_PART_COUNT) return 1;
  const __u64 object = walk->parts[part];
  walk->is_whole &= read_python(reader, is_current, walk->object, PY_STR_STATE + sizeof(__u32), object);
  __u64 content = object + content_offset(walk, part);
  // The characters of an instance of a subclass of str lie elsewhere.
  if (part != PYTHON_LINES && (word_in(walk->object, PY_STR_STATE) & PY_STR_IS_COMPACT) == 0)
    content = python_word(reader, is_current, object + walk->process.layout.other_text);
  const __u8 width = character_bytes(walk, part);
  const __u64 capacity = part == PYTHON_NAME   ? WEFT_PYTHON_NAME_BYTES
                         : part == PYTHON_FILE ? WEFT_PYTHON_FILE_BYTES
                                               : WEFT_PYTHON_LINES_BYTES;
  const __u64 whole_size = word_in(walk->object, PY_OBJECT_LENGTH) * width;
  *(volatile __u64*)&walk->word = whole_size < capacity ? whole_size : capacity;
  __u64 size = *(volatile __u64*)&walk->word;
  const __u64 used = *(volatile __u32*)&walk->used_bytes;
  if (size > WEFT_PYTHON_LINES_BYTES || used > WEFT_PYTHON_NAME_BYTES + WEFT_PYTHON_FILE_BYTES) return 1;
  if (!read_python(reader, is_current, walk->code_parts + used, (__u32)size, content)) {
    walk->is_whole = false;
    size = 0;
  }
  walk->code.sizes[part] = (__u16)size;
  walk->code.character_bytes[part] = width;
  walk->used_bytes = (__u32)(used + size);
  return 0;
}

static long hash_own_part(__u32 part, void* reader) { return hash_part(part, reader, true); }
static long hash_others_part(__u32 part, void* reader) { return hash_part(part, reader, false); }
static long copy_own_part(__u32 part, void* reader) { return copy_part(part, reader, true); }
static long copy_others_part(__u32 part, void* reader) { return copy_part(part, reader, false); }

/// Sets the id of the object in `walk->code_copy`, and sends its parts unless they have been sent.
static __always_inline void identify_code(struct python_reader* reader, bool is_current, __u64 code) {
  struct python_walk* const walk = reader->walk;
  const struct python_layout* const layout = &walk->process.layout;
  walk->parts[PYTHON_NAME] = word_in(walk->code_copy, PY_CODE_NAME);
  walk->parts[PYTHON_FILE] = word_in(walk->code_copy, PY_CODE_FILE);
  walk->parts[PYTHON_LINES] = word_in(walk->code_copy, PY_CODE_LINES);
  walk->code.first_line = (__u32)word_in(walk->code_copy, layout->code_first_line);
  walk->id = mix(mix(mix(code, walk->code.first_line), walk->parts[PYTHON_FILE]), walk->parts[PYTHON_LINES]);
  const __u32 version = (__u32)word_in(walk->code_copy, layout->code_version);
  if (layout->code_version != 0 && version != 0) {
    walk->id = mix(mix(walk->id, walk->process.salt), version);
  } else {
    bpf_loop(PYTHON_PART_COUNT, is_current ? hash_own_part : hash_others_part, reader, 0);
    walk->id = mix(mix(mix(walk->id, walk->hashes[PYTHON_NAME]), walk->hashes[PYTHON_FILE]),
                   walk->hashes[PYTHON_LINES]);
  }

  const __u32 only = 0;
  __u64* const sent = bpf_map_lookup_elem(&python_sent, &only);
  if (!sent || sent[walk->id % WEFT_PYTHON_SENT_SLOTS] == walk->id) return;
  walk->code.id = walk->id;
  walk->used_bytes = 0;
  walk->is_whole = true;
  bpf_loop(PYTHON_PART_COUNT, is_current ? copy_own_part : copy_others_part, reader, 0);
  const __u64 size = *(volatile __u32*)&walk->used_bytes;
  if (size <= sizeof walk->code_parts &&
      bpf_ringbuf_output(&python_code_ring, &walk->code, sizeof walk->code + size, BPF_RB_NO_WAKEUP) == 0 &&
      walk->is_whole)
    sent[walk->id % WEFT_PYTHON_SENT_SLOTS] = walk->id;
}

static __always_inline void add_python_frame(struct python_walk* walk, struct python_frame frame) {
  const __u64 count = *(volatile __u32*)&walk->stack.thread.frame_count;
  if (count >= WEFT_PYTHON_FRAMES) return;
  walk->stack.frames[count] = frame;
  walk->stack.thread.frame_count = (__u32)count + 1;
}

/// For the frame in `walk->frame_copy`. Returns false if it has no code object, as can be when a sample
/// catches the interpreter in the middle of a call or a return.
static __always_inline bool add_function(struct python_reader* reader, bool is_current) {
  struct python_walk* const walk = reader->walk;
  const struct python_layout* const layout = &walk->process.layout;
  const __u64 code = word_in(walk->frame_copy, layout->frame_code) & ~(__u64)PY_REFERENCE_TAGS;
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
  const __s64 offset =
      (__s64)(word_in(walk->frame_copy, PY_FRAME_INSTRUCTION) - code - layout->code_instructions);
  // As in a traceback, a function that has not begun is left out.
  if (offset < 2 * (__s64)(__u32)word_in(walk->code_copy, layout->code_first_traceable) &&
      walk->frame_copy[layout->frame_owner] != PY_OWNED_BY_GENERATOR)
    return true;
  add_python_frame(walk, (struct python_frame){walk->id, (__u32)offset, PYTHON_FUNCTION});
  return true;
}

/// Takes one frame. Returns 1 to end the walk.
static __always_inline long python_step(struct python_reader* reader, bool is_current) {
  struct python_walk* const walk = reader->walk;
  const struct python_layout* const layout = &walk->process.layout;
  __u64 entry = walk->frame;
  if (entry == 0 || !read_python(reader, is_current, walk->frame_copy, layout->frame_owner + 1, entry))
    return 1;
  if (walk->frame_copy[layout->frame_owner] < PY_OWNED_BY_C) {
    if (walk->stack.thread.frame_count >= WEFT_PYTHON_FRAMES - 1) {
      walk->stack.thread.is_cut = true;
    } else if (!add_function(reader, is_current)) {
      return 1;
    }
    entry = 0;
    if (layout->frame_is_entry != 0 && walk->frame_copy[layout->frame_is_entry] != 0) {
      entry = walk->c_frame;
      walk->c_frame = python_word(reader, is_current, entry + layout->c_frame_previous);
    }
  }
  walk->frame = word_in(walk->frame_copy, layout->frame_previous);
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
static __always_inline __u64 find_thread_state(const struct python_reader* reader, bool is_current) {
  const struct python_process* const process = &reader->walk->process;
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
  const __u64 state = find_thread_state(&reader, is_current);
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
