#pragma once

// How a trace names Python's frames.

#include <string_view>

namespace weft::model {

/// Their Frame::module.
constexpr std::string_view python_module = "[python]";

// The symbols of frames that stand for work of the interpreter's own. They have no file.
constexpr std::string_view python_gil_frame = "[gil]";  ///< The thread waits for the global interpreter lock.
constexpr std::string_view python_gc_frame = "[gc]";    ///< The thread is in the garbage collector.
/// The frames are not a thread's, but those of a suspended task of asyncio.
constexpr std::string_view python_await_frame = "[await]";

}  // namespace weft::model
