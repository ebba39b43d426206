#pragma once

// What the files of the C interface share.

#include <weft/reader.h>

#include <weft/reader.hpp>

struct weft_field {
  weft::FieldHandle handle;
};

namespace weft::reader {

/// Sets errno and the last error from the exception being handled.
void report_exception() noexcept;

/// Runs `work`, and turns any exception into `failure`.
template <class Result, class Work>
Result guarded(Result failure, Work&& work) noexcept {
  try {
    return work();
  } catch (...) {
    report_exception();
    return failure;
  }
}

// These handles are only ever pointers to the C++ objects.
inline const weft_event* wrap(const Event* event) { return reinterpret_cast<const weft_event*>(event); }
inline const weft_loss* wrap(const Loss* loss) { return reinterpret_cast<const weft_loss*>(loss); }
inline const Event& unwrap(const weft_event* event) { return *reinterpret_cast<const Event*>(event); }
inline const Loss& unwrap(const weft_loss* loss) { return *reinterpret_cast<const Loss*>(loss); }

}  // namespace weft::reader
