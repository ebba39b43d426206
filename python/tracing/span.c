/* weft.span. An object only keeps its arguments; all the work is left until it is entered under a recorder.
 */
#include "span.h"

#include <pthread.h>
#include <string.h>

#include "tracepoints.h"

/* One entry into a span that was recorded, and has not been left. */
struct Opening {
  uint64_t token;
  struct weft_tracepoint* end;
  /* Tells apart the threads, generators and coroutines that share one object. */
  const void* owner;
  unsigned fork_count;
};

typedef struct {
  PyObject ob_base;
  PyObject* name;
  PyObject* keywords; /* Null if there are none. */
  Py_ssize_t value_count;
  /* How often it has been entered and not left, recorded or not. */
  size_t depth;
  size_t opening_count;
  size_t opening_capacity;
  struct Opening* openings;
  PyObject* values[max_fields];
} Span;

static PyTypeObject span_class;

/* Allocating and freeing would be a third of an unrecorded span's time. These keep their `openings`. */
static Span* spare_spans[64];
static size_t spare_count;

/* A span that is open at a fork belongs to the parent, so the child does not end it. */
static unsigned fork_count;
static void count_fork(void) { ++fork_count; }

static PyObject* make_span(PyObject* name, PyObject* keywords, PyObject* const* values) {
  Span* span = NULL;
  if (spare_count != 0) {
    span = spare_spans[--spare_count];
    PyObject_Init((PyObject*)span, &span_class);
  } else {
    span = PyObject_GC_New(Span, &span_class);
    if (span == NULL) return NULL;
    span->opening_capacity = 0;
    span->openings = NULL;
  }
  span->name = Py_NewRef(name);
  span->keywords = Py_XNewRef(keywords);
  span->value_count = keywords != NULL ? PyTuple_GET_SIZE(keywords) : 0;
  span->depth = span->opening_count = 0;
  bool can_be_in_cycle = false;
  for (Py_ssize_t index = 0; index < span->value_count; ++index) {
    span->values[index] = Py_NewRef(values[index]);
    can_be_in_cycle = can_be_in_cycle || PyType_IS_GC(Py_TYPE(values[index]));
  }
  if (can_be_in_cycle) PyObject_GC_Track(span);
  return (PyObject*)span;
}

static PyObject* call_class(PyObject* Py_UNUSED(type), PyObject* const* arguments, size_t flagged_count,
                            PyObject* keywords) {
  if (!check_arguments("span", arguments, PyVectorcall_NARGS(flagged_count), keywords)) return NULL;
  return make_span(arguments[0], keywords, arguments + 1);
}

static PyObject* new_span(PyTypeObject* type, PyObject* arguments, PyObject* keywords) {
  return PyVectorcall_Call((PyObject*)type, arguments, keywords);
}

static PyObject* copy_span(PyObject* self, PyObject* Py_UNUSED(nothing)) {
  const Span* const span = (Span*)self;
  return make_span(span->name, span->keywords, span->values);
}

/* Like a tuple, a span cannot change, and so needs no tp_clear. */
static int traverse_span(PyObject* self, visitproc visit, void* arg) {
  const Span* const span = (Span*)self;
  for (Py_ssize_t index = 0; index < span->value_count; ++index) Py_VISIT(span->values[index]);
  return 0;
}

static void free_span(PyObject* self) {
  Span* const span = (Span*)self;
  PyObject_GC_UnTrack(self);
  for (Py_ssize_t index = 0; index < span->value_count; ++index) Py_DECREF(span->values[index]);
  Py_XDECREF(span->keywords);
  Py_DECREF(span->name);
  if (spare_count < sizeof spare_spans / sizeof spare_spans[0]) {
    spare_spans[spare_count++] = span;
  } else {
    PyMem_Free(span->openings);
    PyObject_GC_Del(self);
  }
}

/* Whether a frame only enters context managers on behalf of its caller, as contextlib's do. */
static bool enters_for_caller(const PyCodeObject* code) {
  return (code->co_flags & CO_GENERATOR) != 0 ||
         PyUnicode_CompareWithASCIIString(code->co_name, "__enter__") == 0 ||
         PyUnicode_CompareWithASCIIString(code->co_name, "enter_context") == 0;
}

/* If the `with` block that is being entered can await, and so leave its thread to other tasks, this gives a
 * new reference to its function's code. Otherwise it is null. */
static PyCodeObject* find_coroutine(PyThreadState* thread) {
  /* Each generator or coroutine that runs has an entry on this stack, so most code needs no frame. */
  if (thread->exc_info == &thread->exc_state) return NULL;
  for (PyFrameObject* frame = PyThreadState_GetFrame(thread); frame != NULL;) {
    PyCodeObject* const code = PyFrame_GetCode(frame);
    const bool can_await =
        (code->co_flags & (CO_COROUTINE | CO_ITERABLE_COROUTINE | CO_ASYNC_GENERATOR)) != 0;
    PyFrameObject* const caller = !can_await && enters_for_caller(code) ? PyFrame_GetBack(frame) : NULL;
    Py_SETREF(frame, caller);
    if (can_await) return code;
    Py_DECREF(code);
  }
  return NULL;
}

enum { path_end_bytes = 24, function_bytes = 256 };

/* Writes "END_OF_PATH:NAME". A name alone, such as `run`, could also be that of a frame of the event loop. */
static weft_argument name_function(const PyCodeObject* code, char text[function_bytes]) {
  Py_ssize_t path_size = 0;
  Py_ssize_t name_size = 0;
  const char* const path = PyUnicode_AsUTF8AndSize(code->co_filename, &path_size);
  const char* const name = path != NULL ? PyUnicode_AsUTF8AndSize(code->co_name, &name_size) : NULL;
  if (name == NULL) PyErr_Clear();
  if (name == NULL || name_size >= function_bytes - path_end_bytes) return weft_memory(NULL, 0);
  const char* path_end = path + Py_MAX(path_size - path_end_bytes, 0);
  while ((*path_end & 0xc0) == 0x80) ++path_end;
  const size_t kept = (size_t)(path + path_size - path_end);
  memcpy(text, path_end, kept);
  text[kept] = ':';
  memcpy(text + kept + 1, name, (size_t)name_size);
  return weft_memory(text, kept + 1 + (size_t)name_size);
}

static bool reserve_opening(Span* span) {
  if (span->opening_count < span->opening_capacity) return true;
  const size_t capacity = 2 * span->opening_capacity + 1;
  struct Opening* const openings = PyMem_Realloc(span->openings, capacity * sizeof *openings);
  if (openings == NULL) {
    PyErr_NoMemory();
    return false;
  }
  span->openings = openings;
  span->opening_capacity = capacity;
  return true;
}

static bool record_beginning(Span* span) {
  PyThreadState* const thread = PyThreadState_Get();
  PyCodeObject* const coroutine = find_coroutine(thread);
  struct Fields fields;
  classify_fields(&fields, span->keywords, span->values);
  const struct Tracepoints tracepoints = find_tracepoints(
      span->name, coroutine != NULL ? WEFT_DEFINE_COROUTINE_BEGIN : WEFT_DEFINE_SPAN_BEGIN, &fields);
  const bool is_enabled = weft_is_enabled(tracepoints.first) || weft_is_enabled(tracepoints.end);
  /* Until after the conversion, other threads can run, and enter the same object. */
  const bool has_succeeded = !is_enabled || (convert_texts(&fields) && reserve_opening(span));
  if (is_enabled && has_succeeded) {
    const uint64_t token = weft_new_token() + (coroutine != NULL ? WEFT_TOKEN_IN_COROUTINE : 0);
    span->openings[span->opening_count++] =
        (struct Opening){token, tracepoints.end, thread->exc_info, fork_count};
    weft_argument* arguments = fields.arguments + first_field;
    char function[function_bytes];
    if (coroutine != NULL) *--arguments = name_function(coroutine, function);
    *--arguments = weft_integer(token);
    weft_emit(tracepoints.first, arguments);
  }
  release_fields(&fields);
  Py_XDECREF(coroutine);
  return has_succeeded;
}

/* Ends the latest opening that the running code made. If it has none, it either entered the span before the
 * recording began, or is leaving it on another's behalf. The second is certain if every entry was recorded.
 */
static void record_end(Span* span) {
  size_t place = span->opening_count;
  if (span->depth > 1) {
    const void* const owner = PyThreadState_Get()->exc_info;
    while (place != 0 && span->openings[place - 1].owner != owner) --place;
    if (place == 0 && span->depth > span->opening_count) return;
    if (place == 0) place = span->opening_count;
  }
  struct Opening* const opening = &span->openings[place - 1];
  const weft_argument token = weft_integer(opening->token);
  if (opening->fork_count == fork_count) weft_emit(opening->end, &token);
  if (place != span->opening_count)
    memmove(opening, opening + 1, (span->opening_count - place) * sizeof *opening);
  --span->opening_count;
}

static PyObject* enter_span(PyObject* self, PyObject* Py_UNUSED(nothing)) {
  Span* const span = (Span*)self;
  if (weft_is_recorded() && !record_beginning(span)) return NULL;
  ++span->depth;
  return Py_NewRef(self);
}

static PyObject* exit_span(PyObject* self, PyObject* const* Py_UNUSED(arguments),
                           Py_ssize_t Py_UNUSED(count)) {
  Span* const span = (Span*)self;
  if (span->opening_count != 0) record_end(span);
  if (span->depth != 0) --span->depth;
  Py_RETURN_NONE;
}

static PyObject* decorate(PyObject* self, PyObject* arguments, PyObject* keywords) {
  PyObject* function = NULL;
  static char* names[] = {"", NULL};
  if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O:span", names, &function)) return NULL;
  PyObject* const module = PyImport_ImportModule("weft._decorator");
  PyObject* const wrapper =
      module != NULL ? PyObject_CallMethod(module, "decorate", "OO", self, function) : NULL;
  Py_XDECREF(module);
  return wrapper;
}

/* joblib, Dask and Spark pickle a decorated function, and its span with it. */
static PyObject* arguments_of_span(PyObject* self, PyObject* Py_UNUSED(nothing)) {
  const Span* const span = (Span*)self;
  PyObject* fields = PyDict_New();
  for (Py_ssize_t index = 0; fields != NULL && index < span->value_count; ++index) {
    if (PyDict_SetItem(fields, PyTuple_GET_ITEM(span->keywords, index), span->values[index]) != 0)
      Py_CLEAR(fields);
  }
  return Py_BuildValue("(O)N", span->name, fields);
}

static PyMethodDef span_methods[] = {
    {"__getnewargs_ex__", arguments_of_span, METH_NOARGS, NULL},
    {"__enter__", enter_span, METH_NOARGS, NULL},
    {"__exit__", (PyCFunction)(void (*)(void))exit_span, METH_FASTCALL, NULL},
    {"__copy__", copy_span, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyTypeObject span_class = {
    .ob_base = PyVarObject_HEAD_INIT(NULL, 0).tp_name = "weft.span",
    .tp_basicsize = sizeof(Span),
    .tp_dealloc = free_span,
    .tp_call = decorate,
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_doc =
        "span(name, /, **fields)\n--\n\n"
        "Records a `with` block, or each call of the function that it decorates, as a span.",
    .tp_traverse = traverse_span,
    .tp_methods = span_methods,
    .tp_new = new_span,
    .tp_vectorcall = call_class,
};

int add_span_class(PyObject* module) {
  if (pthread_atfork(NULL, NULL, count_fork) == 0) return PyModule_AddType(module, &span_class);
  PyErr_NoMemory();
  return -1;
}
