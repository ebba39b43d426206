#include "binding/arrow.hpp"

#include "base/clock.hpp"
#include "tables/arrow/stream.hpp"

namespace weft::python {
namespace {

constexpr const char* stream_capsule_name = "arrow_array_stream";
constexpr uint64_t watch_period_ns = 100'000'000;

struct HeldGil {
  HeldGil() = default;
  HeldGil(const HeldGil&) = delete;
  ~HeldGil() { PyGILState_Release(state); }
  const PyGILState_STATE state = PyGILState_Ensure();
};

/// Takes Python's exception, since a stream can fail only with a number and words.
Error take_python_error() {
  const bool is_interrupt = PyErr_ExceptionMatches(PyExc_KeyboardInterrupt) != 0;
  PyObject *type = nullptr, *value = nullptr, *traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  const Object owned[] = {Object(type), Object(value), Object(traceback)};
  const Object words(PyUnicode_FromFormat("%s: %S", PyExceptionClass_Name(type), value));
  const char* const bytes = words ? PyUnicode_AsUTF8(words.get()) : nullptr;
  PyErr_Clear();
  // Python then raises it again, once the stream's reader has returned.
  if (is_interrupt) PyErr_SetInterrupt();
  return {is_interrupt ? EINTR : ECANCELED, bytes != nullptr ? bytes : "an exception was raised"};
}

class StreamWatcher {
 public:
  explicit StreamWatcher(PyObject* watch) : watch_(share(watch)) {}
  StreamWatcher(const StreamWatcher&) = delete;
  ~StreamWatcher() {
    PyObject* const watch = watch_.release();
    if (Py_IsInitialized() == 0) return;
    const HeldGil gil;
    Py_DECREF(watch);
  }

  void poll(bool is_at_end) {
    if (!is_at_end && (monotonic_ns() < next_ns_ || PyGILState_GetThisThreadState() == nullptr)) return;
    if (Py_IsInitialized() == 0) throw Error(ECANCELED, "Python is shutting down");
    const HeldGil gil;
    try {
      const auto each = [](const auto& item) { return convert(item); };
      const Object arguments = tuple(tuple_of(std::exchange(losses, {}), each),
                                     tuple_of(std::exchange(warnings, {}), each), boolean(is_at_end));
      checked(PyObject_CallObject(watch_.get(), arguments.get()));
    } catch (const PythonError&) {
      throw take_python_error();
    }
    next_ns_ = monotonic_ns() + watch_period_ns;
  }

  std::vector<Loss> losses;
  std::vector<Warning> warnings;

 private:
  Object watch_;
  uint64_t next_ns_ = 0;
};

/// The stream's reader has usually taken its contents.
struct StreamRelease {
  void operator()(ArrowArrayStream* stream) const {
    if (stream->release != nullptr) stream->release(stream);
    delete stream;
  }
};

}  // namespace

Object arrow_capsule(const Query& query, const std::string& table,
                     std::optional<std::vector<std::string>> columns, bool has_origin, PyObject* watch) {
  const auto watcher = std::make_shared<StreamWatcher>(watch);
  Reader reader = query.open();
  reader.on_warning([watcher](const Warning& warning) { watcher->warnings.push_back(warning); });
  std::unique_ptr<ArrowArrayStream, StreamRelease> stream(new ArrowArrayStream{});
  tables::export_stream(
      std::move(reader),
      {.table = table,
       .columns = std::move(columns),
       .options = {.symbols = {query.symbol_folders},
                   .on_loss = [watcher](const Loss& loss) { watcher->losses.push_back(loss); },
                   .selects = [query](const EventType& type) { return query.selects(type); },
                   .shows_origin = has_origin},
       .poll = [watcher](bool is_at_end) { watcher->poll(is_at_end); }},
      *stream);
  Object capsule = checked(PyCapsule_New(stream.get(), stream_capsule_name, [](PyObject* self) {
    StreamRelease()(static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(self, stream_capsule_name)));
  }));
  std::ignore = stream.release();
  return capsule;
}

}  // namespace weft::python
