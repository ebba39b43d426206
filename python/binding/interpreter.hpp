#pragma once

// What the binding needs of Python's C interface. Only module.cpp includes pybind11, which is slow to
// compile.

#include <Python.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

namespace weft::python {

/// Thrown when Python's own exception has been set.
struct PythonError {};

struct Release {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Object = std::unique_ptr<PyObject, Release>;

/// Takes ownership of the result of a call to Python, and throws if that is null.
inline Object checked(PyObject* object) {
  if (object == nullptr) throw PythonError();
  return Object(object);
}
inline Object share(PyObject* object) { return Object(Py_NewRef(object)); }
inline Object share(const Object& object) { return share(object.get()); }

inline Object none() { return share(Py_None); }
inline Object boolean(bool value) { return share(value ? Py_True : Py_False); }
inline Object integer(int64_t value) { return checked(PyLong_FromLongLong(value)); }
inline Object natural(uint64_t value) { return checked(PyLong_FromUnsignedLongLong(value)); }
inline Object integer_or_none(std::optional<int64_t> value) { return value ? integer(*value) : none(); }
inline Object natural_or_none(std::optional<uint64_t> value) { return value ? natural(*value) : none(); }

/// Bytes that are not UTF-8 become \xNN, so that the result can always be printed and stored.
inline Object text(std::string_view bytes) {
  return checked(
      PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "backslashreplace"));
}
inline Object text_or_none(std::string_view bytes) { return bytes.empty() ? none() : text(bytes); }

template <class... Objects>
Object tuple(const Objects&... items) {
  return checked(PyTuple_Pack(sizeof...(items), items.get()...));
}

/// A tuple of what `make` returns for each of `items`.
template <class Items, class Make>
Object tuple_of(const Items& items, const Make& make) {
  Object result = checked(PyTuple_New(static_cast<Py_ssize_t>(std::size(items))));
  Py_ssize_t index = 0;
  for (const auto& item : items) PyTuple_SET_ITEM(result.get(), index++, make(item).release());
  return result;
}

inline void set_item(const Object& dictionary, const Object& key, const Object& value) {
  if (PyDict_SetItem(dictionary.get(), key.get(), value.get()) != 0) throw PythonError();
}

/// Lets other threads run during `work`, which must not touch Python's objects.
void without_gil(const std::function<void()>& work);

/// Changes in the child of each fork.
unsigned fork_count();

}  // namespace weft::python
