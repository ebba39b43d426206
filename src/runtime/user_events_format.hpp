#pragma once

// How a tracepoint looks to user_events. The kernel knows integers and text alone, so floats, arrays, blobs
// and markers are written as text, which every tool then prints as it should.

#include "runtime/payload.hpp"

namespace weft::runtime {

constexpr size_t max_definition_bytes = 512;

/// The kernel reports success for an event that is too large for its buffer's pages, and drops it. Text is
/// cut to stay below that, and then ends in "...(cut)".
constexpr size_t max_user_event_bytes = 4000;

/// Writes "provider_name type field;...". With `is_disambiguated` a hash of the fields is added to the name.
/// False if the kernel would find it too long.
bool define_user_event(const wire::Site& site, bool is_disambiguated,
                       char (&definition)[max_definition_bytes]);

/// An upper bound on the size of the encoded fields, of at most max_user_event_bytes.
size_t user_event_size_bound(const Payload& payload);

/// Writes the fields into `capacity` bytes, as user_event_size_bound gave them, and returns their size.
size_t encode_user_event(const Payload& payload, char* out, size_t capacity);

}  // namespace weft::runtime
