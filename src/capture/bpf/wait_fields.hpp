#pragma once

// How a wait is written in a trace. docs/trace-layout.md describes the fields.

#include <string>

#include "capture/bpf/records.h"
#include "formats/ctf_writer/layout.hpp"

namespace weft::capture {

/// An event has only the fields that its wait needs, so it is declared once for each combination.
enum WaitShape : uint8_t { wait_has_futex = 1, wait_is_compat = 2, wait_shape_count = 4 };

inline unsigned shape_of(const wait_place& place) {
  return (place.futex != 0 ? wait_has_futex : 0) | (place.is_compat != 0 ? wait_is_compat : 0);
}

void add_wait_fields(std::vector<ctf_writer::FieldLayout>& context, unsigned shape);
size_t wait_size(unsigned shape);
/// Returns the place after them.
std::byte* write_wait(std::byte* to, const wait_place& place);

/// As the kernel's own sched_switch gives it in `prev_state`.
uint16_t reported_state(const wait_place& place, bool is_preempted);

/// `components` are those of path_state.
std::string join_path(std::string_view components, uint8_t state);

/// "10.0.0.7:80" or "[::1]:80". `kind` is OBJECT_IPV4 or OBJECT_IPV6.
std::string endpoint_text(uint8_t kind, const void* address, uint16_t port);

/// What a wait was on. At most one is not empty.
struct WaitObjectNames {
  std::string file, peer;
};
WaitObjectNames names_of(const wait_object& object);

}  // namespace weft::capture
