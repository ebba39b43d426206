#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::spans {

struct Span {
  static constexpr uint32_t no_name = UINT32_MAX;

  uint32_t kind = 0;      ///< The caller's number for its name.
  bool is_keyed = false;  ///< It belongs to a key or a goroutine, and so to no one thread.
  /// Its end said so, or it may have been: in a fibre, or unfinished in a coroutine.
  bool was_suspended = false;
  int64_t begin_ns = 0;
  int64_t end_ns = 0;
  int64_t pid = 0;
  int64_t tid = 0;  ///< Where it began.
  /// Differs from `tid` if a keyed span, coroutine or fibre ended on another thread.
  int64_t end_tid = 0;
  uint64_t number = 0;  ///< Counts the beginnings, so it is the same whenever the trace is read again.
  /// Identifies its begin and end event types, and so what it can pair with. It equals `kind`, unless the
  /// span's name came from a field.
  uint32_t family = 0;
  // For the caller, who can set these at the beginning and finds them at the end.
  bool is_marked = false;
  size_t slot = 0;
  uint32_t name_number = no_name;  ///< Of a request, among its kind's RequestNames.
  uint32_t request_key = 0;

  int64_t duration_ns() const { return end_ns - begin_ns; }
};

/// What the two events of a scope have in common, besides its family.
struct ScopeId {
  enum class Form : uint8_t {
    none,        ///< It pairs by nesting alone.
    token,       ///< A tracepoint's `span_token`.
    call_frame,  ///< A probe's.
  };
  Form form = Form::none;
  uint64_t value = 0;

  /// Where the scope lies on a stack; 0 if that is not known, or if it is in a coroutine's frame.
  uint64_t stack_address() const {
    if (form != Form::token) return value;
    return is_in_coroutine() || is_defined() ? 0 : value & ((uint64_t{1} << 48) - 1);
  }
  bool is_in_coroutine() const { return form == Form::token && (value & 1) != 0; }
  /// Whether its tracepoint was defined at run time. The token is then a serial number, and no function of
  /// the program is known to hold the span.
  bool is_defined() const { return form == Form::token && (value & 2) != 0; }
  /// Whether this end says that its span was suspended on the way.
  bool was_suspended() const { return is_defined() && (value & 4) != 0; }
  /// The id of an end, as its beginning had it.
  ScopeId as_begun() const { return {form, was_suspended() ? value - 4 : value}; }
};

}  // namespace weft::spans
