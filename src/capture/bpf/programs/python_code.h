#pragma once

// The names and lines of Python's code objects.
//
// They are read here, since a code object or its whole process can be gone before the recorder looks.
// Each is sent once, under an id. An address is no id, as the next code object often gets it: the id covers
// the object's serial number, or in 3.11, which has none, the text of its name, file and lines.

#include "capture/bpf/programs/python_walk.h"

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

/// Adds some words of the object in `walk->object` to its hash, but none beyond its end. Returns 1 at that
/// end.
static __always_inline long hash_words(__u32 step, struct python_walk* walk) {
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

static long hash_further_words(__u32 step, void* reader) {
  return hash_words(step + 1, ((struct python_reader*)reader)->walk);
}

/// A call costs nearly as much as a read, so a short object takes no other.
static __always_inline void hash_part(enum python_part part, struct python_reader* reader, bool is_current) {
  struct python_walk* const walk = reader->walk;
  const __u64 object = walk->parts[part];
  // A caller is often in the same file, and no object is freed during a walk.
  if (walk->hashed_parts[part] == object) return;
  walk->hashed_parts[part] = object;
  // Python has hashed any name that it has interned.
  if (part == PYTHON_NAME) {
    walk->hashes[part] = python_word(reader, is_current, object + PY_STR_HASH);
    if (walk->hashes[part] != ~0ULL) return;
  }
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
  if (hash_words(0, walk) == 0)
    bpf_loop(HASHED_WORDS / HASHED_WORDS_IN_STEP - 1, hash_further_words, reader, 0);
  walk->hashes[part] = walk->hash;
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
    hash_part(PYTHON_NAME, reader, is_current);
    hash_part(PYTHON_FILE, reader, is_current);
    hash_part(PYTHON_LINES, reader, is_current);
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
