// weft._native, on which the package's Python files are built.

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "base/names.hpp"
#include "binding/arrow.hpp"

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

template <class Member>
void copy_attribute(const py::object& given, const char* name, Member& member) {
  member = given.attr(name).cast<Member>();
}

Query query_of(const py::object& given) {
  Query query;
  copy_attribute(given, "paths", query.paths);
  copy_attribute(given, "is_live", query.is_live);
  copy_attribute(given, "offsets_ns", query.offsets_ns);
  copy_attribute(given, "symbol_folders", query.symbol_folders);
  copy_attribute(given, "wants_lines", query.wants_lines);
  copy_attribute(given, "groups", query.groups);
  copy_attribute(given, "filters", query.filters);
  copy_attribute(given, "cpus", query.cpus);
  copy_attribute(given, "pids", query.pids);
  copy_attribute(given, "begin_ns", query.begin_ns);
  copy_attribute(given, "end_ns", query.end_ns);
  copy_attribute(given, "is_reverse", query.is_reverse);
  return query;
}

std::unique_ptr<Cursor> open_cursor(const py::object& query, const py::object& frame_class) {
  return std::make_unique<Cursor>(query_of(query), frame_class.ptr());
}

py::object open_arrow(const py::object& query, const std::string& table,
                      std::optional<std::vector<std::string>> names, bool has_origin,
                      const py::object& watch) {
  return wrap(arrow_capsule(query_of(query), table, std::move(names), has_origin, watch.ptr()));
}

py::object explain_with(Cursor& cursor, size_t top, std::vector<std::string> spans, std::string filter,
                        std::vector<std::string> between) {
  ExplainOptions options = {top, std::move(spans), std::move(filter)};
  if (!between.empty()) options.between = {between.at(0), between.at(1), between.at(2)};
  return wrap(cursor.explain(std::move(options)));
}

py::object origin_with(Cursor& cursor, const std::string& target, std::optional<uint64_t> size,
                       std::optional<uint64_t> before) {
  return wrap(cursor.origin(target, {size, before}));
}

/// The value whose place in an enumeration is that of `name` among `names`.
template <class Enumeration>
Enumeration enumerator(std::string_view name, std::initializer_list<std::string_view> names) {
  const auto* const found = std::ranges::find(names, name);
  if (found == names.end()) throw py::value_error("no such choice: " + std::string(name));
  return static_cast<Enumeration>(found - names.begin());
}

py::object profile_with(Cursor& cursor, const py::object& given) {
  ProfileRequest request;
  ProfileOptions& options = request.options;
  copy_attribute(given, "off_cpu", options.off_cpu);
  copy_attribute(given, "weight", options.weight);
  copy_attribute(given, "spans", options.spans);
  copy_attribute(given, "call", options.call);
  copy_attribute(given, "limit", request.limit);
  copy_attribute(given, "annotate", request.annotated_function);
  copy_attribute(given, "instructions", options.counts_instructions);
  copy_attribute(given, "slowest", options.slowest);
  options.slowest_count = request.limit.value_or(options.slowest_count);
  const auto word = [&](const char* name) { return given.attr(name).cast<std::string>(); };
  options.view = enumerator<Profile::View>(word("view"), {"functions", "tree", "callers"});
  options.by = enumerator<ProfileOptions::Grouping>(word("by"), {"", "thread", "event"});
  if (const std::string frames = word("frames"); !frames.empty())
    options.frames = enumerator<ProfileOptions::Frames>(frames, {"all", "user", "own"});
  return wrap(cursor.profile(std::move(request)));
}

py::list read_columns(Cursor& cursor, const std::optional<std::vector<std::string>>& names,
                      const std::optional<std::string>& table) {
  constexpr const char* forms[] = {"bool", "int64", "uint64", "float64"};
  py::list result;
  for (Column& column : cursor.columns(names, table)) {
    column.objects.insert(column.objects.begin(), none());
    result.append(py::make_tuple(
        wrap(text(column.name)), column.has_objects() ? "object" : forms[static_cast<int>(column.form)],
        std::move(column.words), py::bytes(column.absences),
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
      .def("columns", read_columns, py::arg("names"), py::arg("table") = py::none())
      .def("explain", explain_with, py::arg("top"), py::arg("spans"), py::arg("filter"), py::arg("between"))
      .def("origin", origin_with, py::arg("target"), py::arg("size"), py::arg("before"))
      .def("profile", profile_with, py::arg("request"))
      .def("take_notices", [](Cursor& cursor) { return wrap(cursor.take_notices()); })
      .def("traces", [](Cursor& cursor) { return wrap(cursor.traces()); })
      .def("event_types", [](Cursor& cursor) { return wrap(cursor.event_types()); })
      .def("table_names", [](Cursor& cursor) { return wrap(cursor.table_names()); })
      .def("close", [](Cursor& cursor) { cursor.close(); });
  // Otherwise, assigning to an instance's __class__ would pass one type off as the other.
  for (const py::type& type : {py::type::of<Buffer>(), py::type::of<Cursor>()})
    reinterpret_cast<PyTypeObject*>(type.ptr())->tp_flags |= Py_TPFLAGS_IMMUTABLETYPE;
  module.def("open_cursor", open_cursor, py::arg("query"), py::arg("frame_class"));
  module.def("open_arrow", open_arrow, py::arg("query"), py::arg("table"), py::arg("names"),
             py::arg("has_origin"), py::arg("watch"));
  module.def("matches", event_matches, py::arg("pattern"), py::arg("name"));
}

}  // namespace
}  // namespace weft::python

PYBIND11_MODULE(_native, module) { weft::python::define(module); }
