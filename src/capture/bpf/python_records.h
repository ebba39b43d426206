#pragma once

// What programs/python.h and capture/python/ share. It is C, so that both can include it.
//
//   python_processes   the recorder says which processes run CPython, and where their members lie
//   the stack ring     a python_stack follows the user stack of a stack_record
//   python_code_ring   a python_code for each code object, before the first stack that refers to it

#include <linux/types.h>

enum {
  WEFT_PYTHON_FRAMES = 253,  ///< So that a python_stack fills a page.
  WEFT_PYTHON_NAME_BYTES = 512,
  WEFT_PYTHON_FILE_BYTES = 2048,
  WEFT_PYTHON_LINES_BYTES = 24 * 1024,
  WEFT_PYTHON_SENT_SLOTS = 32 * 1024,
};

// What is the same in every version.
enum {
  PY_OBJECT_TYPE = 8,
  PY_OBJECT_LENGTH = 16,
  PY_TYPE_BASIC_SIZE = 32,
  PY_BYTES_DATA = 32,
  PY_STR_HASH = 24,
  PY_STR_STATE = 32,
  PY_STR_IS_COMPACT = 1 << 5,
  PY_STR_IS_ASCII = 1 << 6,
  PY_CODE_FILE = 112,
  PY_CODE_NAME = 120,
  PY_CODE_LINES = 136,
  PY_FRAME_INSTRUCTION = 56,
  PY_OWNED_BY_THREAD = 0,
  PY_OWNED_BY_GENERATOR = 1,
  PY_OWNED_BY_C = 3,  ///< And any above.
  PY_REFERENCE_TAGS = 3,
  PY_THREAD_INTERPRETER = 16,
  PY_GIL_HOLDER = 8,
};

/// The offsets of those members of CPython's structures that differ between its versions. 0 stands for one
/// that a version lacks, where a comment says so.
struct python_layout {
  __u16 runtime_thread_key;  ///< The pthread key under which each thread has its PyThreadState.
  __u16 runtime_gil;         ///< In 3.11 only. Later ones have `interpreter_gil`, which is a pointer.
  __u16 interpreter_gil, interpreter_is_collecting;
  __u8 thread_pointer;  ///< pthread_self(). The kernel's id for the thread follows it.
  __u8 thread_frame;    ///< Points to the innermost frame, or before 3.13 to a _PyCFrame.
  __u8 has_c_frames;
  __u8 c_frame_frame, c_frame_previous;
  __u8 frame_code, frame_previous, frame_owner;
  __u8 frame_is_entry;  ///< In 3.11 only. Later ones put a frame of no function on the C stack.
  __u8 code_version;    ///< Not in 3.11.
  __u8 code_first_line, code_first_traceable, code_instructions;
  __u8 ascii_text, other_text;  ///< Where the characters of a str begin.
};

struct python_process {
  __u64 exec_id;
  __u64 runtime;  ///< The address of _PyRuntime.
  __u64 salt;     ///< Differs for each process, since each numbers its code objects by itself.
  struct python_layout layout;
};

/// Stands for one of asyncio's tasks, by the frame and the code object of its outermost coroutine.
static inline __u64 python_task_id(__u64 frame, __u64 code) { return frame + code * 0x9e3779b97f4a7c15; }

enum python_frame_kind {
  PYTHON_FUNCTION,
  /// The frames since the previous one of these are run by one call of the interpreter's C function.
  PYTHON_ENTRY,
};

struct python_frame {
  /// Of a function, a python_code's id. Of an entry, an address in that call's part of the C stack.
  __u64 value;
  __u32 offset;  ///< Of the instruction, in bytes.
  __u32 kind;
};

struct python_thread {
  __u64 state;          ///< The address of its PyThreadState.
  __u64 gil;            ///< The address of its interpreter's lock.
  __u64 holder;         ///< The state of the thread that has that lock, or had it last.
  __u64 own_id;         ///< The thread's id in its own pid namespace.
  __u32 holder_own_id;  ///< 0 if it is not known.
  __u32 frame_count;
  __u8 is_collecting;  ///< Some thread is in the garbage collector.
  __u8 is_cut;
  __u8 is_saved;  ///< This was read as the wait began, not as it ended.
};

struct python_stack {
  struct python_thread thread;
  struct python_frame frames[WEFT_PYTHON_FRAMES];  ///< Innermost first. Only `frame_count` are sent.
};

enum python_part { PYTHON_NAME, PYTHON_FILE, PYTHON_LINES, PYTHON_PART_COUNT };

/// The parts follow it in turn. One that could not be read is empty.
struct python_code {
  __u64 id;
  __u32 first_line;
  __u16 sizes[PYTHON_PART_COUNT];
  __u8 character_bytes[PYTHON_PART_COUNT];
};
