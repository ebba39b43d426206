#include "binding/interpreter.hpp"

#include <pthread.h>
#include <unistd.h>

#include <exception>

namespace weft::python {
namespace {

/// An interpreter that is shutting down ends a daemon thread here, by unwinding its stack. The destructors on
/// the way would free Python's objects without the GIL, so the thread stays where it is instead.
void acquire_gil(PyThreadState* thread) {
  struct Trap {
    bool is_set = true;
    ~Trap() {
      while (is_set) ::pause();  // NOLINT(bugprone-infinite-loop)
    }
  } trap;
  PyEval_RestoreThread(thread);
  trap.is_set = false;
}

}  // namespace

void without_gil(const std::function<void()>& work) {
  std::exception_ptr failure;
  PyThreadState* const thread = PyEval_SaveThread();
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  acquire_gil(thread);
  if (failure) std::rethrow_exception(failure);
}

unsigned fork_count() {
  static unsigned count = 0;
  [[maybe_unused]] static const int registered = ::pthread_atfork(nullptr, nullptr, [] { ++count; });
  return count;
}

}  // namespace weft::python
