// An extension that waits on a condition variable, in a function that it does not export.

#include <Python.h>
#include <pthread.h>

static PyObject* wait_briefly(PyObject* module, PyObject* unused) {
  (void)module, (void)unused;
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  struct timespec end;
  clock_gettime(CLOCK_REALTIME, &end);
  end.tv_nsec += 200000000;
  end.tv_sec += end.tv_nsec / 1000000000;
  end.tv_nsec %= 1000000000;
  pthread_mutex_lock(&mutex);
  pthread_cond_timedwait(&never, &mutex, &end);
  pthread_mutex_unlock(&mutex);
  Py_RETURN_NONE;
}

PyMODINIT_FUNC PyInit_waiting(void) {
  static PyMethodDef methods[] = {{"wait", wait_briefly, METH_NOARGS, NULL}, {0}};
  static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "waiting", .m_methods = methods};
  return PyModule_Create(&module);
}
