#pragma once

// What Python's frames say about a stack.

#include <optional>
#include <span>

#include <weft/cause.hpp>
#include <weft/stack.hpp>

#include "model/python_frames.hpp"

namespace weft::analysis {

inline bool is_python(const Frame& frame) { return frame.module == model::python_module; }

/// Whether it stands for work of the interpreter's own, as model::python_gil_frame does.
inline bool is_python_mark(const Frame& frame) { return is_python(frame) && frame.file.empty(); }
/// Whether the stack has that one.
bool has_python_mark(std::span<const Frame> frames, std::string_view mark);

/// The innermost of the Python functions that are the most likely to be the user's; null if there is none.
/// In order: those of the user's own files, of text that was compiled at run time, of installed packages, and
/// of the standard library.
const Frame* own_python_frame(std::span<const Frame> frames);

/// Of a Python frame: whether it is of the standard library or of an installed package.
bool is_of_python_library(const Frame& frame);

/// The cause of a wait on a futex, if the interpreter made it for one of Python's locks.
std::optional<Cause> cause_of_python_futex(std::span<const Frame> frames);

/// What a suspended task of asyncio waits for, by its frames. Empty if that is not what its request waits
/// for.
std::optional<Cause> cause_of_await(std::span<const Frame> frames);

/// Whether a thread is in asyncio's own code, or in a loop that stands in for it, and in none of its tasks.
bool is_in_asyncio_loop(std::span<const Frame> frames);

/// Whether it waits in `subprocess` for a child, which that also does by polling pipes or by sleeping.
bool is_python_wait_for_child(std::span<const Frame> frames);

/// Whether a Python frame is of the function that a span names, as "END_OF_PATH:NAME".
bool is_python_function(const Frame& frame, std::string_view function);

}  // namespace weft::analysis
