#include "tracepoints.h"

#include <string.h>

enum { longest_name = 240, cache_size = 512 };

/* A call's name and its tuple of keywords are usually constants of its code, so their addresses are the key.
 * An entry owns both, and the GIL guards it. */
struct CacheEntry {
  PyObject* name;
  PyObject* keywords;
  uint8_t types[max_fields];
  enum weft_definition_kind kind;
  struct Tracepoints tracepoints;
};
static struct CacheEntry cache[cache_size];

bool check_arguments(const char* function, PyObject* const* arguments, Py_ssize_t count, PyObject* keywords) {
  if (count != 1 || !PyUnicode_Check(arguments[0])) {
    PyErr_Format(PyExc_TypeError,
                 "weft.%s takes a name and then keywords, as in weft.%s(\"shop:order\", id=7)", function,
                 function);
    return false;
  }
  if (keywords != NULL && PyTuple_GET_SIZE(keywords) > max_fields) {
    PyErr_Format(PyExc_TypeError, "weft.%s takes at most %d fields, and was given %zd", function, max_fields,
                 PyTuple_GET_SIZE(keywords));
    return false;
  }
  return true;
}

/* Copies as many whole characters as fit in `longest_name` bytes, and a NUL. */
static bool copy_name(PyObject* text, char* to) {
  PyObject* const encoded = encode_text(text);
  if (encoded == NULL) return false;
  const char* const from = PyBytes_AS_STRING(encoded);
  size_t length = strnlen(from, longest_name);
  while (length > 0 && (from[length] & 0xc0) == 0x80) --length;
  memcpy(to, from, length);
  if (length == 0) to[length++] = '_';
  to[length] = '\0';
  Py_DECREF(encoded);
  return true;
}

static struct Tracepoints define(PyObject* name, enum weft_definition_kind kind,
                                 const struct Fields* fields) {
  static const char default_provider[] = "python:";
  enum { provider_length = sizeof default_provider - 1 };
  struct Tracepoints tracepoints = {NULL, NULL};
  char qualified[provider_length + longest_name + 1];
  char* const given = qualified + provider_length;
  memcpy(qualified, default_provider, provider_length);
  if (!copy_name(name, given)) return tracepoints;

  char names[max_fields][longest_name + 1];
  struct weft_field_definition definitions[max_fields];
  size_t count = 0;
  for (Py_ssize_t index = 0; count < fields->count; ++index) {
    if (fields->types[index] == absent_field) continue;
    if (!copy_name(PyTuple_GET_ITEM(fields->keywords, index), names[count])) return tracepoints;
    definitions[count] = (struct weft_field_definition){names[count], fields->types[index]};
    ++count;
  }
  const char* const full_name = strchr(given, ':') != NULL ? given : qualified;
  tracepoints.first = weft_define(full_name, kind, definitions, count);
  if (kind == WEFT_DEFINE_SPAN_BEGIN || kind == WEFT_DEFINE_COROUTINE_BEGIN)
    tracepoints.end = weft_define(full_name, WEFT_DEFINE_SPAN_END, NULL, 0);
  return tracepoints;
}

struct Tracepoints find_tracepoints(PyObject* name, enum weft_definition_kind kind,
                                    const struct Fields* fields) {
  const uint64_t hash = ((uintptr_t)name + 3 * (uint64_t)(uintptr_t)fields->keywords) * 0x9e3779b97f4a7c15U;
  struct CacheEntry* const entry = &cache[(hash >> 40) % cache_size];
  if (entry->name == name && entry->keywords == fields->keywords && entry->kind == kind &&
      memcmp(entry->types, fields->types, sizeof entry->types) == 0)
    return entry->tracepoints;

  const struct Tracepoints tracepoints = define(name, kind, fields);
  if (tracepoints.first == NULL) {
    PyErr_Clear();
    return tracepoints;
  }
  /* Releasing the old key can run any code, so the entry is whole before that. */
  const struct CacheEntry old = *entry;
  *entry = (struct CacheEntry){Py_NewRef(name), Py_XNewRef(fields->keywords), {0}, kind, tracepoints};
  memcpy(entry->types, fields->types, sizeof entry->types);
  Py_XDECREF(old.name);
  Py_XDECREF(old.keywords);
  return tracepoints;
}
