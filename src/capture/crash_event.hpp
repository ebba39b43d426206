#pragma once

#include "formats/ctf_writer/layout.hpp"

namespace weft::capture {

/// A process dies of a signal. The signal takes four bytes, and the address of a fault eight.
inline ctf_writer::EventLayout crash_layout(bool has_address) {
  ctf_writer::EventLayout layout = {.name = "weft:crash", .fields = {{.name = "signal", .size = 4}}};
  if (has_address) layout.fields.push_back({.name = "address", .number = ctf_writer::Number::hexadecimal});
  return layout;
}

}  // namespace weft::capture
