/* weft._tracing: span, event and counter. It is plain C and needs only libc, so importing it costs little,
 * and a call has no layer of argument matching to pass through. */
#include "span.h"
#include "tracepoints.h"

/* The tuple ("value",). */
static PyObject* counter_keywords;

static PyObject* record(PyObject* name, enum weft_definition_kind kind, struct Fields* fields) {
  struct weft_tracepoint* const tracepoint = find_tracepoints(name, kind, fields).first;
  bool has_succeeded = true;
  if (weft_is_enabled(tracepoint)) {
    has_succeeded = convert_texts(fields);
    if (has_succeeded) weft_emit(tracepoint, fields->arguments + first_field);
  }
  release_fields(fields);
  return has_succeeded ? Py_NewRef(Py_None) : NULL;
}

static PyObject* event(PyObject* Py_UNUSED(module), PyObject* const* arguments, Py_ssize_t count,
                       PyObject* keywords) {
  if (!check_arguments("event", arguments, count, keywords)) return NULL;
  if (!weft_is_recorded()) Py_RETURN_NONE;
  struct Fields fields;
  classify_fields(&fields, keywords, arguments + 1);
  return record(arguments[0], WEFT_DEFINE_EVENT, &fields);
}

static PyObject* counter(PyObject* Py_UNUSED(module), PyObject* const* arguments, Py_ssize_t count,
                         PyObject* keywords) {
  const Py_ssize_t keyword_count = keywords != NULL ? PyTuple_GET_SIZE(keywords) : 0;
  if (count == 0 || count + keyword_count != 2 || !PyUnicode_Check(arguments[0]) ||
      (keyword_count != 0 && PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(keywords, 0), "value") != 0) ||
      !PyNumber_Check(arguments[1])) {
    PyErr_SetString(PyExc_TypeError,
                    "weft.counter takes a name and a number, as in weft.counter(\"shop:queue_depth\", 3)");
    return NULL;
  }
  if (!weft_is_recorded()) Py_RETURN_NONE;
  struct Fields fields;
  classify_counter(&fields, counter_keywords, arguments[1]);
  return record(arguments[0], WEFT_DEFINE_COUNTER, &fields);
}

static PyObject* is_recorded(PyObject* Py_UNUSED(module), PyObject* Py_UNUSED(nothing)) {
  return PyBool_FromLong(weft_is_recorded());
}

static PyMethodDef functions[] = {
    {"event", (PyCFunction)(void (*)(void))event, METH_FASTCALL | METH_KEYWORDS,
     "event(name, /, **fields)\n--\n\nRecords an instant."},
    {"counter", (PyCFunction)(void (*)(void))counter, METH_FASTCALL | METH_KEYWORDS,
     "counter(name, /, value)\n--\n\nRecords a reading of a number."},
    {"is_recorded", is_recorded, METH_NOARGS,
     "is_recorded()\n--\n\nWhether this process has a recorder, and so whether a costly field is worth "
     "computing."},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "weft._tracing", .m_size = -1,
                                        .m_methods = functions};

PyMODINIT_FUNC PyInit__tracing(void) {
  counter_keywords = Py_BuildValue("(s)", "value");
  PyObject* module = counter_keywords != NULL ? PyModule_Create(&definition) : NULL;
  if (module != NULL &&
      (add_span_class(module) != 0 || PyModule_AddStringConstant(module, "version", WEFT_VERSION) != 0))
    Py_CLEAR(module);
  return module;
}
