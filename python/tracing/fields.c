#include "fields.h"

#include <math.h>
#include <string.h>

static void start_fields(struct Fields* fields, PyObject* keywords) {
  fields->keywords = keywords;
  memset(fields->types, 0, sizeof fields->types);
  fields->count = fields->held_count = 0;
}

/* These return the type of what they have stored in `argument`, or WEFT_FIELD_TEXT if it is not a number. */

static int classify_integer(PyObject* value, weft_argument* argument) {
  int overflow = 0;
  argument->value = (uint64_t)PyLong_AsLongLongAndOverflow(value, &overflow);
  if (overflow == 0) return WEFT_FIELD_I64;
  argument->value = PyLong_AsUnsignedLongLong(value);
  if (!PyErr_Occurred()) return WEFT_FIELD_U64;
  PyErr_Clear();
  return WEFT_FIELD_TEXT;
}

/* NumPy's scalars are recognised, without importing it, as buffers that have no dimensions. */
static int classify_scalar_buffer(PyObject* value, weft_argument* argument) {
  Py_buffer view;
  if (PyObject_GetBuffer(value, &view, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return WEFT_FIELD_TEXT;
  }
  const char* const format = view.ndim == 0 && view.format != NULL ? view.format : "";
  int type = WEFT_FIELD_TEXT;
  if (strcmp(format, "?") == 0) {
    *argument = weft_integer(*(const char*)view.buf != 0);
    type = WEFT_FIELD_BOOL;
  } else if (strlen(format) == 1 && strstr("efdg", format) != NULL) {
    *argument = weft_double(PyFloat_AsDouble(value));
    type = WEFT_FIELD_DOUBLE;
  } else if (strlen(format) == 1 && strstr("bBhHiIlLqQ", format) != NULL) {
    PyObject* const integer = PyNumber_Index(value);
    if (integer != NULL) type = classify_integer(integer, argument);
    Py_XDECREF(integer);
  }
  if (PyErr_Occurred()) type = WEFT_FIELD_TEXT;
  PyErr_Clear();
  PyBuffer_Release(&view);
  return type;
}

static int classify(PyObject* value, weft_argument* argument) {
  if (PyBool_Check(value)) {
    *argument = weft_integer(value == Py_True);
    return WEFT_FIELD_BOOL;
  }
  if (PyLong_Check(value)) return classify_integer(value, argument);
  if (PyUnicode_Check(value)) return WEFT_FIELD_TEXT;
  if (PyFloat_Check(value)) {
    *argument = weft_double(PyFloat_AS_DOUBLE(value));
    return WEFT_FIELD_DOUBLE;
  }
  if (PyBytes_Check(value) || PyByteArray_Check(value) || PyMemoryView_Check(value)) return WEFT_FIELD_BYTES;
  return PyObject_CheckBuffer(value) ? classify_scalar_buffer(value, argument) : WEFT_FIELD_TEXT;
}

void classify_fields(struct Fields* fields, PyObject* keywords, PyObject* const* values) {
  start_fields(fields, keywords);
  for (Py_ssize_t index = 0; keywords != NULL && index < PyTuple_GET_SIZE(keywords); ++index) {
    PyObject* const value = values[index];
    if (value == Py_None) {
      fields->types[index] = absent_field;
      continue;
    }
    weft_argument* const argument = &fields->arguments[first_field + fields->count++];
    const int type = classify(value, argument);
    fields->types[index] = (uint8_t)type;
    if (type != WEFT_FIELD_TEXT && type != WEFT_FIELD_BYTES) continue;
    fields->held[fields->held_count].value = Py_NewRef(value);
    fields->held[fields->held_count++].argument = argument;
    /* Until it is converted, the argument holds the type. */
    argument->size = (uint64_t)type;
  }
}

void classify_counter(struct Fields* fields, PyObject* keywords, PyObject* value) {
  start_fields(fields, keywords);
  weft_argument* const argument = &fields->arguments[first_field + fields->count++];
  int type = classify(value, argument);
  if (type == WEFT_FIELD_BOOL) type = WEFT_FIELD_I64;
  if (type == WEFT_FIELD_TEXT || type == WEFT_FIELD_BYTES) {
    const double number = PyFloat_AsDouble(value);
    *argument = weft_double(PyErr_Occurred() ? (double)NAN : number);
    PyErr_Clear();
    type = WEFT_FIELD_DOUBLE;
  }
  fields->types[0] = (uint8_t)type;
}

PyObject* encode_text(PyObject* text) { return PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace"); }

/* A new reference to `bytes`, or to a string that is ASCII. */
static PyObject* convert(PyObject* value, bool is_blob) {
  if (is_blob) return PyBytes_FromObject(value);
  PyObject* const text = PyUnicode_Check(value) ? Py_NewRef(value) : PyObject_Str(value);
  if (text == NULL || PyUnicode_IS_COMPACT_ASCII(text)) return text;
  PyObject* const encoded = encode_text(text);
  Py_DECREF(text);
  return encoded;
}

/* Clears the exception of a conversion, since a program must not fail only because it is being recorded.
 * Returns false for one that is the program's own: KeyboardInterrupt, or what a signal's handler has raised.
 */
static bool clear_conversion_error(void) {
  if (!PyErr_ExceptionMatches(PyExc_Exception)) return false;
  PyObject *type = NULL, *error = NULL, *traceback = NULL;
  PyErr_Fetch(&type, &error, &traceback);
  PyObject* const module = traceback != NULL ? PyImport_ImportModule("weft._signals") : NULL;
  PyObject* const answer =
      module != NULL ? PyObject_CallMethod(module, "passes_through_handler", "O", traceback) : NULL;
  const bool is_from_handler = answer == Py_True;
  Py_XDECREF(answer);
  Py_XDECREF(module);
  PyErr_Restore(type, error, traceback);
  if (!is_from_handler) PyErr_Clear();
  return !is_from_handler;
}

bool convert_texts(struct Fields* fields) {
  for (size_t index = 0; index < fields->held_count; ++index) {
    PyObject* const value = fields->held[index].value;
    weft_argument* const argument = fields->held[index].argument;
    PyObject* converted = convert(value, argument->size == WEFT_FIELD_BYTES);
    if (converted == NULL) {
      if (!clear_conversion_error()) return false;
      converted = PyBytes_FromFormat("<unprintable %s>", Py_TYPE(value)->tp_name);
      if (converted == NULL) return false;
    }
    *argument = PyBytes_Check(converted)
                    ? weft_memory(PyBytes_AS_STRING(converted), (size_t)PyBytes_GET_SIZE(converted))
                    : weft_memory(PyUnicode_DATA(converted), (size_t)PyUnicode_GET_LENGTH(converted));
    Py_SETREF(fields->held[index].value, converted);
  }
  return true;
}
