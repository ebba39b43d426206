#pragma once

// A stack, at the end of an event's contexts: a sequence of addresses, then a byte of flags.

#include <span>

#include "base/bytes.hpp"
#include "formats/ctf_writer/layout.hpp"

namespace weft::capture {

/// `name` is "callstack_user" or "callstack_kernel".
inline void add_stack_fields(std::vector<ctf_writer::FieldLayout>& context, const std::string& name) {
  context.push_back({name, ctf_writer::Shape::sequence, ctf_writer::Number::hexadecimal});
  context.push_back({.name = name + "_flags", .size = 1});
}

struct StackFields {
  std::span<const std::byte> addresses;
  uint8_t flags = 0;  ///< unwind::stack_cut and unwind::stack_guessed.

  size_t size() const { return sizeof(uint32_t) + addresses.size() + sizeof flags; }
  /// Returns the place after them.
  std::byte* write(std::byte* to) const {
    to = store(to, static_cast<uint32_t>(addresses.size() / sizeof(uint64_t)));
    if (!addresses.empty()) std::memcpy(to, addresses.data(), addresses.size());
    return store(to + addresses.size(), flags);
  }
};

}  // namespace weft::capture
