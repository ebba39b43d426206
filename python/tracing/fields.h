/* Turns a call's keyword arguments into a tracepoint's fields. */
#ifndef WEFT_PYTHON_FIELDS_H
#define WEFT_PYTHON_FIELDS_H

#include <Python.h>
#include <stdbool.h>

#include <weft/define.h>

enum { max_fields = 16, first_field = 2 };

struct Fields {
  /* A tuple of the keywords, or null if there are none. Borrowed. */
  PyObject* keywords;
  /* A byte for each keyword: its field's type, or `absent_field` if its value is None. */
  uint8_t types[max_fields];
  /* The first ones are left for a span's token and function. The others are those of the fields that are not
   * absent. */
  weft_argument arguments[first_field + max_fields];
  size_t count;
  /* The values of the texts and blobs, and where their arguments are. Owned. */
  struct {
    PyObject* value;
    weft_argument* argument;
  } held[max_fields];
  size_t held_count;
};

enum { absent_field = 0xff };

/* Finds each value's type, and converts the numbers. The caller must then call release_fields. */
void classify_fields(struct Fields* fields, PyObject* keywords, PyObject* const* values);
/* The same for a counter's one value, which is a number. */
void classify_counter(struct Fields* fields, PyObject* keywords, PyObject* value);

/* Converts the other values, which can run the program's own __str__. So call it only for a tracepoint that
 * is on. It is false, with the exception set, only for one such as KeyboardInterrupt. */
bool convert_texts(struct Fields* fields);

static inline void release_fields(struct Fields* fields) {
  for (size_t index = 0; index < fields->held_count; ++index) Py_DECREF(fields->held[index].value);
}

/* A string as a new `bytes` of UTF-8, with lone surrogates escaped. */
PyObject* encode_text(PyObject* text);

#endif
