#pragma once

#include "binding/cursor.hpp"

namespace weft::python {

/// A capsule that holds an ArrowArrayStream, as `__arrow_c_stream__` returns it.
///
/// The stream may be read and released on any thread, with or without the GIL. It calls `watch` with its new
/// losses and warnings and whether it has ended: at the end, and now and then if the thread is one of
/// Python's. What that raises fails the stream.
Object arrow_capsule(const Query& query, const std::string& table,
                     std::optional<std::vector<std::string>> columns, bool has_origin, PyObject* watch);

}  // namespace weft::python
