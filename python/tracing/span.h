#ifndef WEFT_PYTHON_SPAN_H
#define WEFT_PYTHON_SPAN_H

#include <Python.h>

/* Adds the class `span`. Returns -1 with an exception set, or 0. */
int add_span_class(PyObject* module);

#endif
