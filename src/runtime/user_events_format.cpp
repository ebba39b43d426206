#include "runtime/user_events_format.hpp"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstdlib>

#include "runtime/module.hpp"
#include "wire/marker.hpp"

namespace weft::runtime {
namespace {

constexpr char cut_mark[] = "...(cut)";
constexpr size_t max_number_bytes = 32;

bool is_integer(wire::FieldType type) {
  return type.is_scalar() && type.number_class() != WEFT_DETAIL_FLOATING;
}
/// trace-cmd prints the kernel's s8 and s16 as if they had no sign, so those are widened.
unsigned integer_size(wire::FieldType type) {
  return type.number_class() == WEFT_DETAIL_SIGNED ? std::max(type.size(), 4U) : type.size();
}
bool is_marker(const wire::Site& site) { return site.kind == wire::SiteKind::mark; }
unsigned field_count_of(const wire::Site& site) { return is_marker(site) ? 1 : site.field_count; }
const char* name_before_own_fields(const wire::Site& site) {
  return site.context_count != 0 ? after_name(site.name()) : site.name();
}

/// Bounded text. `length` goes on counting past the capacity.
struct Text {
  char* out;
  size_t capacity;
  size_t length = 0;

  bool is_cut() const { return length > capacity; }
  void add(char letter) {
    if (length < capacity) out[length] = letter;
    ++length;
  }
  void add(const char* text) {
    while (*text != '\0') add(*text++);
  }
  void add_hexadecimal(uint32_t value, int digits) {
    while (digits-- > 0) add("0123456789abcdef"[value >> 4 * digits & 15]);
  }
};

/// The fewest digits that read back as the same value.
template <class Floating>
void print_floating(char (&digits)[max_number_bytes], Floating value, int fewest, int most) {
  for (int precision = fewest; precision <= most; ++precision) {
    std::snprintf(digits, sizeof digits, "%.*g", precision, static_cast<double>(value));
    if (static_cast<Floating>(std::strtod(digits, nullptr)) == value) break;
  }
  if (char* const locale_point = std::strchr(digits, ',')) *locale_point = '.';
}

void add_number(Text& text, wire::FieldType type, const void* from) {
  uint64_t bits = 0;
  std::memcpy(&bits, from, type.size());
  const unsigned unused_bits = 64 - 8 * type.size();
  char digits[max_number_bytes];
  if (type.number_class() == WEFT_DETAIL_SIGNED) {
    std::snprintf(digits, sizeof digits, "%lld", static_cast<long long>(bits << unused_bits) >> unused_bits);
  } else if (type.number_class() != WEFT_DETAIL_FLOATING) {
    std::snprintf(digits, sizeof digits, "%llu", static_cast<unsigned long long>(bits));
  } else if (type.size() == 4) {
    print_floating(digits, std::bit_cast<float>(static_cast<uint32_t>(bits)), 6, 9);
  } else {
    print_floating(digits, std::bit_cast<double>(bits), 15, 17);
  }
  text.add(digits);
}

void add_marker(Text& text, const Payload& payload) {
  wire::MarkerArgument arguments[wire::max_fields];
  for (unsigned field = 0; field < payload.site().field_count; ++field) {
    arguments[field] = {payload.site().types()[field], payload.argument(field).value,
                        payload.extent(field).data, payload.extent(field).size};
  }
  text.length = wire::format_marker(arguments, payload.site().field_count, payload.error_number(), text.out,
                                    text.capacity);
}

void add_field(Text& text, const Payload& payload, unsigned field) {
  const wire::FieldType type = payload.site().types()[field];
  if (is_marker(payload.site())) return add_marker(text, payload);
  if (type.is_scalar()) return add_number(text, type, &payload.argument(field).value);
  const auto [data, size] = payload.extent(field);
  const bool is_array = type.shape() == WEFT_DETAIL_SHAPE_ARRAY;
  if (is_array) text.add('[');
  for (size_t offset = 0; offset < size && !text.is_cut(); offset += type.size()) {
    if (is_array) {
      if (offset > 0) text.add(',');
      add_number(text, type, data + offset);
    } else if (!type.is_text()) {
      text.add_hexadecimal(static_cast<uint8_t>(data[offset]), 2);
    } else if (data[offset] == '\0') {
      text.add(wire::embedded_null_text);
    } else {
      text.add(data[offset]);
    }
  }
  if (is_array) text.add(']');
}

uint32_t hash_of_fields(const wire::Site& site) {
  uint32_t hash = 2166136261;
  const char* name = name_before_own_fields(site);
  for (unsigned field = site.context_count; field < site.field_count; ++field) {
    hash = (hash ^ site.types()[field].code) * 16777619;
    name = after_name(name);
    for (const char* letter = name; *letter != '\0'; ++letter)
      hash = (hash ^ static_cast<uint8_t>(*letter)) * 16777619;
  }
  return hash;
}

}  // namespace

bool define_user_event(const wire::Site& site, bool is_disambiguated,
                       char (&definition)[max_definition_bytes]) {
  Text text = {definition, sizeof definition};
  for (const char* letter = site.name(); *letter != '\0'; ++letter) text.add(*letter == ':' ? '_' : *letter);
  if (is_disambiguated) {
    text.add('_');
    text.add_hexadecimal(hash_of_fields(site), 8);
  }
  const char* name = name_before_own_fields(site);
  for (unsigned field = site.context_count; field < field_count_of(site); ++field) {
    static constexpr const char* widths[] = {"8 ", "16 ", "32 ", "64 "};
    const wire::FieldType type = site.types()[field];
    text.add(field == site.context_count ? " " : "; ");
    if (is_integer(type)) {
      text.add(type.number_class() == WEFT_DETAIL_SIGNED ? 's' : 'u');
      text.add(widths[std::countr_zero(integer_size(type))]);
    } else {
      text.add("__rel_loc char[] ");
    }
    name = after_name(name);
    text.add(is_marker(site) ? "message" : name);
  }
  text.add('\0');
  return !text.is_cut();
}

size_t user_event_size_bound(const Payload& payload) {
  const wire::Site& site = payload.site();
  if (is_marker(site)) return max_user_event_bytes;
  size_t size = 0;
  for (unsigned field = site.context_count; field < site.field_count; ++field) {
    const wire::FieldType type = site.types()[field];
    size += sizeof(uint64_t);
    if (is_integer(type)) continue;
    // No byte of an array takes more than 7 characters. The longest float takes 15 for its 4 bytes.
    size += sizeof cut_mark + max_number_bytes + (type.is_scalar() ? 0 : 7 * payload.extent(field).size);
  }
  return std::min(size, max_user_event_bytes);
}

size_t encode_user_event(const Payload& payload, char* out, size_t capacity) {
  const wire::Site& site = payload.site();
  size_t size = 0;
  size_t texts_left = 0;
  for (unsigned field = site.context_count; field < field_count_of(site); ++field) {
    const wire::FieldType type = site.types()[field];
    size += is_integer(type) ? integer_size(type) : sizeof(uint32_t);
    texts_left += is_integer(type) ? 0 : 1;
  }
  char* at = out;
  for (unsigned field = site.context_count; field < field_count_of(site); ++field) {
    const wire::FieldType type = site.types()[field];
    if (is_integer(type)) {
      copy_bytes(at, reinterpret_cast<const char*>(&payload.argument(field).value), integer_size(type));
      at += integer_size(type);
      continue;
    }
    // Each later text field is left room for a number, or for the cut mark.
    Text text = {out + size, capacity - size - --texts_left * max_number_bytes - 1};
    add_field(text, payload, field);
    if (text.is_cut()) {
      text.length = text.capacity - std::strlen(cut_mark);
      text.add(cut_mark);
    }
    text.out[text.length++] = '\0';
    // A __rel_loc word has the length in its high half, and in its low half the offset from the word's own
    // end.
    at = put(at, static_cast<uint32_t>(text.length << 16 | (text.out - at - sizeof(uint32_t))));
    size += text.length;
  }
  return size;
}

}  // namespace weft::runtime
