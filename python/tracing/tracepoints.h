/* Finds the tracepoint for a name and the types of a call's fields. */
#ifndef WEFT_PYTHON_TRACEPOINTS_H
#define WEFT_PYTHON_TRACEPOINTS_H

#include "fields.h"

struct Tracepoints {
  struct weft_tracepoint* first;
  struct weft_tracepoint* end; /* Of a span. */
};

/* Checks the arguments of span or event, which is `function`. It does so whether or not the program is being
 * recorded, so that a mistake shows at once. False with an exception set. */
bool check_arguments(const char* function, PyObject* const* arguments, Py_ssize_t count, PyObject* keywords);

/* Defines them on first use. They are null if memory has run out. */
struct Tracepoints find_tracepoints(PyObject* name, enum weft_definition_kind kind,
                                    const struct Fields* fields);

#endif
