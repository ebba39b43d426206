#ifndef WEFT_READER_H
#define WEFT_READER_H

/* The reader for C. <weft/reader.hpp> says what each call of the same name does.
 *
 * A call that fails returns -1 or NULL and sets errno; weft_last_error() then has the words. An event or a
 * loss, and every value and string taken from it, expires when the callback that was given it returns, or at
 * the next weft_next(). Everything else lasts until weft_close(). */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <weft/export.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct weft_reader weft_reader;
typedef struct weft_event weft_event;
typedef struct weft_field weft_field;
typedef struct weft_loss weft_loss;

/* A callback returns 0 to go on and anything else to stop. */
typedef int weft_event_callback(const weft_event* event, void* data);
typedef int weft_loss_callback(const weft_loss* loss, void* data);
/* `offset` is -1 where the warning is about no place in particular. */
typedef void weft_warning_callback(const char* path, int64_t offset, const char* message, bool is_damage,
                                   void* data);

/* The calling thread's latest failure: problem, cause and next step. It lasts until the thread's next one. */
WEFT_API const char* weft_last_error(void);

WEFT_API weft_reader* weft_open(const char* const* paths, size_t count);
WEFT_API weft_reader* weft_open_live(const char* path);
/* Returns 1 if there may be more to iterate, and 0 once the recording has ended. */
WEFT_API int weft_wait_for_more(weft_reader* reader, int64_t timeout_ns);
WEFT_API void weft_close(weft_reader* reader);

WEFT_API size_t weft_trace_count(const weft_reader* reader);
WEFT_API const char* weft_trace_path(const weft_reader* reader, size_t trace);
WEFT_API bool weft_trace_is_complete(const weft_reader* reader, size_t trace);
WEFT_API int weft_on_warning(weft_reader* reader, weft_warning_callback* callback, void* data);

/* ENOENT if there is no such event or field. */
WEFT_API const weft_field* weft_find_field(weft_reader* reader, const char* events, const char* name);
/* With a NULL system, `name` is a pattern such as "sched:sched_*". ENOENT if no event matches. */
WEFT_API int weft_follow(weft_reader* reader, const char* system, const char* name,
                         weft_event_callback* callback, void* data);
WEFT_API int weft_follow_losses(weft_reader* reader, weft_loss_callback* callback, void* data);

WEFT_API int weft_select_events(weft_reader* reader, const char* events);
WEFT_API int weft_select_cpus(weft_reader* reader, const int32_t* cpus, size_t count);
WEFT_API int weft_select_pids(weft_reader* reader, const int64_t* pids, size_t count);
/* With NULL for `events`, the filter is for all of them. */
WEFT_API int weft_filter(weft_reader* reader, const char* events, const char* expression);
WEFT_API int weft_select_time(weft_reader* reader, int64_t begin_ns, int64_t end_ns);
WEFT_API int weft_set_reverse(weft_reader* reader, bool reverse);
WEFT_API int weft_set_offset(weft_reader* reader, size_t trace, int64_t offset_ns);
WEFT_API int weft_seek(weft_reader* reader, int64_t time_ns);
WEFT_API int weft_rewind(weft_reader* reader);

/* Returns 0 at the end and 1 if a callback stopped it. `callback` may be NULL if there are followers. */
WEFT_API int weft_iterate(weft_reader* reader, weft_event_callback* callback, void* data);
/* At the end, NULL with errno 0. */
WEFT_API const weft_event* weft_next(weft_reader* reader);

typedef enum weft_kind {
  WEFT_KIND_NONE,
  WEFT_KIND_BOOLEAN,
  WEFT_KIND_UNSIGNED,
  WEFT_KIND_SIGNED,
  WEFT_KIND_REAL,
  WEFT_KIND_STRING,
  WEFT_KIND_ARRAY,
  WEFT_KIND_STRUCTURE
} weft_kind;

/* Passed by value, and read with the functions below. A variant is seen as its selected option. */
typedef struct weft_value {
  uint64_t opaque[3];
} weft_value;

/* No NUL need follow: print it with "%.*s". */
typedef struct weft_text {
  const char* data;
  size_t size;
} weft_text;

WEFT_API const char* weft_event_name(const weft_event* event);
WEFT_API bool weft_event_has_time(const weft_event* event);
WEFT_API int64_t weft_event_time_ns(const weft_event* event);
WEFT_API size_t weft_event_trace(const weft_event* event);
/* These three give -1 where the trace does not say. */
WEFT_API int32_t weft_event_cpu(const weft_event* event);
WEFT_API int64_t weft_event_pid(const weft_event* event);
WEFT_API int64_t weft_event_tid(const weft_event* event);
WEFT_API weft_text weft_event_comm(const weft_event* event);
WEFT_API weft_text weft_event_instance(const weft_event* event);
WEFT_API weft_value weft_event_kernel_stack(const weft_event* event);
WEFT_API weft_value weft_event_user_stack(const weft_event* event);
/* The event's own wording, or NULL if it has none. It lasts until the calling thread's next such call. */
WEFT_API const char* weft_event_message(const weft_event* event);

/* Of the kind WEFT_KIND_NONE if the event has no such field. */
WEFT_API weft_value weft_event_value(const weft_event* event, const weft_field* field);
/* The short way to an integer. ENOENT if the event has no such field, and EINVAL if it is not an integer. */
WEFT_API int weft_event_integer(const weft_event* event, const weft_field* field, int64_t* result);
/* Every field in turn, and then every context. `name` may be NULL. */
WEFT_API size_t weft_event_field_count(const weft_event* event);
WEFT_API size_t weft_event_context_count(const weft_event* event);
WEFT_API weft_value weft_event_field_at(const weft_event* event, size_t index, const char** name);

/* A value of another kind gives 0, an empty text or WEFT_KIND_NONE. */
WEFT_API weft_kind weft_value_kind(weft_value value);
WEFT_API int64_t weft_value_signed(weft_value value);
WEFT_API uint64_t weft_value_unsigned(weft_value value);
WEFT_API double weft_value_real(weft_value value);
WEFT_API weft_text weft_value_text(weft_value value);
/* The first label of an enumeration or bit map that applies, or NULL. */
WEFT_API const char* weft_value_label(weft_value value);
/* An array's elements or a structure's members. `name` may be NULL, and is set to NULL for an element. */
WEFT_API size_t weft_value_size(weft_value value);
WEFT_API weft_value weft_value_at(weft_value value, size_t index, const char** name);

/* Names for stacks, as in <weft/stack.hpp>. Close a symbolizer before its reader. */
typedef struct weft_symbolizer weft_symbolizer;
/* A stack and its frames expire at the symbolizer's next call for a stack of the same kind. */
typedef struct weft_stack weft_stack;
typedef struct weft_frame weft_frame;

/* `folders` are searched first for programs and debug files. Its warnings go to the reader's callback. */
WEFT_API weft_symbolizer* weft_open_symbolizer(weft_reader* reader, const char* const* folders, size_t count,
                                               bool wants_lines);
WEFT_API void weft_close_symbolizer(weft_symbolizer* symbolizer);
WEFT_API const weft_stack* weft_user_stack(weft_symbolizer* symbolizer, const weft_event* event);
WEFT_API const weft_stack* weft_kernel_stack(weft_symbolizer* symbolizer, const weft_event* event);

WEFT_API size_t weft_stack_size(const weft_stack* stack);
WEFT_API bool weft_stack_is_cut(const weft_stack* stack);
WEFT_API bool weft_stack_is_guessed(const weft_stack* stack);
/* Innermost first; NULL past the last. */
WEFT_API const weft_frame* weft_stack_at(const weft_stack* stack, size_t index);

/* What is not known is 0 or empty. */
WEFT_API uint64_t weft_frame_address(const weft_frame* frame);
WEFT_API weft_text weft_frame_symbol(const weft_frame* frame);
WEFT_API uint64_t weft_frame_offset(const weft_frame* frame);
WEFT_API weft_text weft_frame_module(const weft_frame* frame);
WEFT_API weft_text weft_frame_file(const weft_frame* frame);
WEFT_API uint32_t weft_frame_line(const weft_frame* frame);
WEFT_API bool weft_frame_is_inlined(const weft_frame* frame);

WEFT_API int64_t weft_loss_begin_ns(const weft_loss* loss);
WEFT_API int64_t weft_loss_end_ns(const weft_loss* loss);
WEFT_API size_t weft_loss_trace(const weft_loss* loss);
WEFT_API uint64_t weft_loss_packets(const weft_loss* loss);
/* These give -1 where the trace does not say. */
WEFT_API int64_t weft_loss_events(const weft_loss* loss);
WEFT_API int32_t weft_loss_cpu(const weft_loss* loss);
WEFT_API int64_t weft_loss_pid(const weft_loss* loss);
WEFT_API int64_t weft_loss_tid(const weft_loss* loss);

#ifdef __cplusplus
}
#endif

#endif
