// Prints the rows of src/capture/python/interpreter.cpp for the CPython whose headers it is compiled with.

#define Py_BUILD_CORE
#include <Python.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#endif

#define PRINT(name, value) printf(".%s = %d\n", #name, (int)(value))
#define OFFSET(name, type, member) PRINT(name, offsetof(type, member))

int main(void) {
#if PY_MINOR_VERSION == 11
  OFFSET(runtime_thread_key, _PyRuntimeState, gilstate.autoTSSkey._key);
  OFFSET(runtime_gil, _PyRuntimeState, ceval.gil);
  OFFSET(c_frame_previous, _PyCFrame, previous);
  OFFSET(frame_is_entry, _PyInterpreterFrame, is_entry);
#else
  OFFSET(runtime_thread_key, _PyRuntimeState, autoTSSkey._key);
  OFFSET(interpreter_gil, PyInterpreterState, ceval.gil);
  OFFSET(code_version, PyCodeObject, co_version);
#endif
#if PY_MINOR_VERSION < 13
  PRINT(has_c_frames, 1);
  OFFSET(thread_frame, PyThreadState, cframe);
  OFFSET(c_frame_frame, _PyCFrame, current_frame);
  OFFSET(frame_code, _PyInterpreterFrame, f_code);
#else
  OFFSET(thread_frame, PyThreadState, current_frame);
  OFFSET(frame_code, _PyInterpreterFrame, f_executable);
#endif
  OFFSET(interpreter_is_collecting, PyInterpreterState, gc.collecting);
  OFFSET(thread_pointer, PyThreadState, thread_id);
  OFFSET(frame_previous, _PyInterpreterFrame, previous);
  OFFSET(frame_owner, _PyInterpreterFrame, owner);
  OFFSET(code_first_line, PyCodeObject, co_firstlineno);
  OFFSET(code_first_traceable, PyCodeObject, _co_firsttraceable);
  OFFSET(code_instructions, PyCodeObject, co_code_adaptive);
  PRINT(ascii_text, sizeof(PyASCIIObject));
  PRINT(other_text, sizeof(PyCompactUnicodeObject));

  OFFSET(runtime_interpreter, _PyRuntimeState, interpreters.main);
  OFFSET(generator_state, PyCoroObject, cr_frame_state);
  OFFSET(generator_frame, PyCoroObject, cr_iframe);
#if PY_MINOR_VERSION == 11
  OFFSET(interpreter_modules, PyInterpreterState, modules);
#else
  OFFSET(interpreter_modules, PyInterpreterState, imports.modules);
#endif
  OFFSET(frame_values, _PyInterpreterFrame, localsplus);
  PRINT(minor_version, PY_MINOR_VERSION);
#if PY_MINOR_VERSION >= 14
  OFFSET(interpreter_threads, PyInterpreterState, threads.head);
  OFFSET(thread_tasks, _PyThreadStateImpl, asyncio_tasks_head);
#endif
}
