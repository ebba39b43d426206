// weft._native, on which the package's Python files are built.

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "base/names.hpp"
#include "binding/cursor.hpp"

namespace weft::python {
namespace {

namespace py = pybind11;

py::object wrap(Object object) { return py::reinterpret_steal<py::object>(object.release()); }

/// An instance that `__new__` alone had made would be uninitialised memory.
py::custom_type_setup made_only_here() {
  return py::custom_type_setup(
      [](PyHeapTypeObject* type) { type->ht_type.tp_flags |= Py_TPFLAGS_DISALLOW_INSTANTIATION; });
}

void translate(std::exception_ptr failure) {  // NOLINT(performance-unnecessary-value-param)
  try {
    std::rethrow_exception(std::move(failure));
  } catch (const PythonError&) {
    return;
  } catch (const Error& error) {
    const Object arguments =
        tuple(integer(error.code()), text(error.problem()), text(error.cause()), text(error.remedy()));
    PyErr_SetObject(py::module_::import("weft._errors").attr("Error").ptr(), arguments.get());
  }
}

std::unique_ptr<Cursor> open_cursor(const py::object& given, const py::object& frame_class) {
  Query query;
  const auto take = [&]<class Member>(const char* name, Member& member) {
    member = given.attr(name).cast<Member>();
  };
  take("paths", query.paths);
  take("is_live", query.is_live);
  take("offsets_ns", query.offsets_ns);
  take("symbol_folders", query.symbol_folders);
  take("wants_lines", query.wants_lines);
  take("groups", query.groups);
  take("filters", query.filters);
  take("cpus", query.cpus);
  take("pids", query.pids);
  take("begin_ns", query.begin_ns);
  take("end_ns", query.end_ns);
  take("is_reverse", query.is_reverse);
  return std::make_unique<Cursor>(query, frame_class.ptr());
}

py::list read_columns(Cursor& cursor, const std::optional<std::vector<std::string>>& names) {
  constexpr const char* forms[] = {"bool", "int64", "uint64", "float64", "object"};
  py::list result;
  for (Column& column : cursor.columns(names)) {
    column.objects.insert(column.objects.begin(), none());
    result.append(
        py::make_tuple(wrap(text(column.name)), forms[static_cast<int>(column.form)], std::move(column.words),
                       py::bytes(column.absences),
                       wrap(tuple_of(column.objects, [](const Object& one) { return share(one); }))));
  }
  return result;
}

void define(py::module_& module) {
  py::register_local_exception_translator(translate);
  module.attr("version") = WEFT_VERSION;

  py::class_<Buffer>(module, "Buffer", py::buffer_protocol(), py::is_final(), py::module_local(),
                     made_only_here())
      .def_buffer([](const Buffer& buffer) {
        return py::buffer_info(buffer.data(), static_cast<ssize_t>(buffer.size()));
      });
  py::class_<Cursor>(module, "Cursor", py::is_final(), py::module_local(), made_only_here())
      .def("next", [](Cursor& cursor) { return wrap(cursor.next()); })
      .def("columns", read_columns, py::arg("names"))
      .def("take_notices", [](Cursor& cursor) { return wrap(cursor.take_notices()); })
      .def("traces", [](Cursor& cursor) { return wrap(cursor.traces()); })
      .def("event_types", [](Cursor& cursor) { return wrap(cursor.event_types()); })
      .def("close", [](Cursor& cursor) { cursor.close(); });
  // Or assigning to an instance's __class__ would pass one off as the other.
  for (const py::type& type : {py::type::of<Buffer>(), py::type::of<Cursor>()})
    reinterpret_cast<PyTypeObject*>(type.ptr())->tp_flags |= Py_TPFLAGS_IMMUTABLETYPE;
  module.def("open_cursor", open_cursor, py::arg("query"), py::arg("frame_class"));
  module.def("matches", event_matches, py::arg("pattern"), py::arg("name"));
}

}  // namespace
}  // namespace weft::python

PYBIND11_MODULE(_native, module) { weft::python::define(module); }
