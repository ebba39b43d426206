#pragma once

// What the files of the C interface share.

#include <weft/reader.h>

#include <cerrno>
#include <deque>

#include <weft/reader.hpp>

struct weft_field {
  weft::FieldHandle handle;
};

struct weft_reader {
  weft::Reader reader;
  std::deque<weft_field> fields;
  std::function<void(const weft::Warning&)> warn;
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

template <class Pointer>
Pointer required(Pointer argument) {
  if (argument == nullptr) throw Error(EINVAL, "an argument that is needed is NULL");
  return argument;
}

template <class Number>
std::vector<Number> list_of(const Number* first, size_t count) {
  return count == 0 ? std::vector<Number>() : std::vector<Number>(required(first), first + count);
}

inline std::vector<std::string> strings_of(const char* const* first, size_t count) {
  std::vector<std::string> strings;
  for (const char* const text : list_of(first, count)) strings.emplace_back(required(text));
  return strings;
}

inline weft_text to_text(std::string_view text) { return {text.empty() ? "" : text.data(), text.size()}; }

// These handles are only ever pointers to the C++ objects.
inline const weft_event* wrap(const Event* event) { return reinterpret_cast<const weft_event*>(event); }
inline const weft_loss* wrap(const Loss* loss) { return reinterpret_cast<const weft_loss*>(loss); }
inline const Event& unwrap(const weft_event* event) { return *reinterpret_cast<const Event*>(event); }
inline const Loss& unwrap(const weft_loss* loss) { return *reinterpret_cast<const Loss*>(loss); }

}  // namespace weft::reader
