/* Tracepoints for C11 and C++17 or later. Link with `pkg-config --libs weft-trace` or CMake's weft::trace.
 *
 * A tracepoint is named provider:name and has up to 16 fields, each written (field_name, expression). All
 * three names are identifiers that are not macros. Types are deduced: integers, bool, enumerations, floating
 * point, pointers, C strings (null too) and arrays of numbers; in C++ also anything with data() and size()
 * over characters, std::byte or numbers. Expressions are evaluated only while someone listens.
 *
 * A tracepoint keeps errno, is no cancellation point, and may be used in a signal handler.
 * Defining WEFT_DISABLE compiles all of them out.
 */
#ifndef WEFT_TRACE_H
#define WEFT_TRACE_H

#include <weft/detail/each.h>
#ifdef WEFT_DISABLE
#include <weft/detail/disabled.h>
#else
#include <weft/detail/tracepoint.h>
#endif

/* WEFT_EVENT(provider, name, fields...): an instant. */
#define WEFT_EVENT(provider, ...) \
  WEFT_DETAIL_FIELDS(WEFT_DETAIL_KIND_EVENT, #provider, WEFT_DETAIL_HEAD_TEXT(__VA_ARGS__), __VA_ARGS__)

/* WEFT_SPAN(provider, name, fields...): name_begin here, and name_end where the enclosing scope is left. Like
 * any declaration it needs a block: it cannot be the whole body of an `if`, and no jump may pass it. */
#define WEFT_SPAN(provider, ...) \
  WEFT_DETAIL_SPAN(__COUNTER__, #provider, WEFT_DETAIL_HEAD_TEXT(__VA_ARGS__), __VA_ARGS__)

/* WEFT_BEGIN(provider, name, key, fields...) and WEFT_END(provider, name, key, fields...): a span that may
 * end in another function or thread. The key, an integer or a pointer, pairs them and is the first field. */
#define WEFT_BEGIN(provider, name, ...) \
  WEFT_DETAIL_KEYED(WEFT_DETAIL_KIND_KEYED_BEGIN, #provider, #name "_begin", __VA_ARGS__)
#define WEFT_END(provider, name, ...) \
  WEFT_DETAIL_KEYED(WEFT_DETAIL_KIND_KEYED_END, #provider, #name "_end", __VA_ARGS__)

/* WEFT_COUNTER(provider, name, number): a reading, as the field `value`. */
#define WEFT_COUNTER(provider, name, ...) \
  WEFT_DETAIL_FIELDS(WEFT_DETAIL_KIND_COUNTER, #provider, #name, ~, (value, __VA_ARGS__))

/* WEFT_MARK(provider, name, format, arguments...): a printf-style marker, as the field `message`. The
 * program only copies the format and the arguments. */
#define WEFT_MARK(provider, name, ...) WEFT_DETAIL_MARK(#provider, #name, __VA_ARGS__)

/* WEFT_SNAPSHOT(reason): the event weft:snapshot, on which a flight recorder saves what it holds. */
#define WEFT_SNAPSHOT(text) WEFT_EVENT(weft, snapshot, (reason, text))

/* Field values that a pointer alone does not describe. The memory is copied before the tracepoint returns. */
#define WEFT_STRING(characters, length) WEFT_DETAIL_STRING(characters, length)
#define WEFT_BYTES(address, size) WEFT_DETAIL_BYTES(address, size)
#define WEFT_ARRAY(numbers, count) WEFT_DETAIL_ARRAY(numbers, count)

#endif
