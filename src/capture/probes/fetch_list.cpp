#include "capture/probes/fetch_list.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "capture/probes/x86/registers.hpp"
#include "wire/site.hpp"

namespace weft::capture {
namespace {

using symbols::Location;
using symbols::Parameter;

/// The kernel copies each word by itself, however short the text is, so this is what every hit costs.
constexpr size_t max_text_bytes = 1024;
/// The total for one site's texts. With its numbers, they fit in the 2 KiB that perf has for a record before
/// Linux 5.16.
constexpr size_t site_text_bytes = 1536;
constexpr size_t max_array_bytes = 64 * sizeof(uint64_t);

bool is_fetched(const Location& location) {
  return location.kind == Location::Kind::in_register || location.kind == Location::Kind::in_memory;
}

/// False for what can never be mapped, such as a small integer or -1 that is passed in place of a string.
bool is_user_address(uint64_t address) { return address >= 4096 && address >> 56 == 0; }

std::string source_of(const Location& location) {
  const std::string_view name = x86::kernel_register_name(location.base);
  return location.kind == Location::Kind::in_memory ? fmt::format("{:+}({})", location.number, name)
                                                    : std::string(name);
}

void append_bytes(std::string_view text, std::vector<std::byte>& out) {
  const auto bytes = std::as_bytes(std::span(text));
  out.insert(out.end(), bytes.begin(), bytes.end());
}

/// At most `size` bytes, without a part of a UTF-8 character.
std::string_view whole_characters(std::string_view text, size_t size) {
  for (int dropped = 0; dropped < 3 && size > 0 && size < text.size() && (text[size] & 0xc0) == 0x80;
       ++dropped)
    --size;
  return text.substr(0, size);
}

}  // namespace

FetchList::Number FetchList::add(const Location& location, uint32_t size) {
  if (!is_fetched(location)) return {location};
  const FetchedNumber wanted = {source_of(location), location.kind == Location::Kind::in_memory ? size : 8};
  const auto found = std::ranges::find_if(numbers_, [&](const FetchedNumber& other) {
    return other.source == wanted.source && other.size == wanted.size;
  });
  const size_t index = found - numbers_.begin();
  if (index == numbers_.size()) numbers_.push_back(wanted);
  return {location, index};
}

FetchList::Value FetchList::add(const Parameter& parameter) {
  const bool is_counted = parameter.kind == Parameter::Kind::counted_text;
  if (!is_counted && parameter.kind != Parameter::Kind::text)
    return {parameter.kind, parameter.size, add(parameter.location, parameter.size)};
  const Location& pointer = is_counted ? parameter.members[0].location : parameter.location;
  Value value = {parameter.kind, 0, add(pointer)};
  if (is_counted) value.length = add(parameter.members[1].location);
  if (pointer.kind == Location::Kind::constant && pointer.number == 0) return value;
  value.text = std::ranges::find(texts_, pointer, &FetchedText::pointer) - texts_.begin();
  if (value.text == texts_.size()) texts_.push_back({pointer});
  return value;
}

size_t FetchList::pass_count() const {
  return type_ == ProbeType::uprobe ? 1 : std::max<size_t>(texts_.size(), 1);
}

size_t FetchList::text_bytes() const {
  if (type_ != ProbeType::uprobe) return max_text_bytes;
  return std::min(max_text_bytes,
                  site_text_bytes / std::max<size_t>(texts_.size(), 1) / sizeof(uint64_t) * sizeof(uint64_t));
}

std::string FetchList::text_source(const Location& pointer, size_t skipped) const {
  if (is_fetched(pointer)) return fmt::format("+{}({})", skipped, source_of(pointer));
  if (pointer.kind == Location::Kind::constant) return fmt::format("+{}(\\{})", skipped, pointer.number);
  // "@+" takes an offset in the file, which the kernel resolves relative to the probe's own address.
  return fmt::format("@+{}", static_cast<int64_t>(pointer.number + address_to_offset_ + skipped));
}

/// The kernel is given generated names, since it reserves some names that a parameter may have.
std::vector<FetchList::Argument> FetchList::list(size_t pass) const {
  std::vector<Argument> arguments;
  arguments.reserve(numbers_.size());
  for (const FetchedNumber& number : numbers_)
    arguments.push_back(
        {fmt::format("n{}", arguments.size()), number.source, fmt::format("u{}", number.size * 8)});
  if (type_ != ProbeType::uprobe) {
    if (!texts_.empty()) arguments.push_back({"t0_0", text_source(texts_[pass].pointer, 0), "string"});
    return arguments;
  }
  for (size_t index = 0; index < texts_.size(); ++index) {
    // The kernel limits an array to 64 elements, but lays consecutive arrays out with no gap.
    for (size_t skipped = 0; skipped < text_bytes(); skipped += max_array_bytes) {
      arguments.push_back(
          {fmt::format("t{}_{}", index, skipped), text_source(texts_[index].pointer, skipped),
           fmt::format("u64[{}]", std::min(text_bytes() - skipped, max_array_bytes) / sizeof(uint64_t))});
    }
  }
  return arguments;
}

std::string FetchList::arguments(size_t pass) const {
  std::string text;
  for (const Argument& argument : list(pass))
    text += fmt::format(" {}={}:{}", argument.name, argument.source, argument.type);
  return text;
}

std::string FetchList::types() const {
  std::string text;
  for (const Argument& argument : list(0)) text += fmt::format(" {}:{}", argument.name, argument.type);
  return text;
}

bool FetchList::bind(const ftrace::EventFormat& format) {
  const auto find = [&](const std::string& name, ftrace::Field& field) {
    const ftrace::Field* const found = format.find(name);
    if (found != nullptr) field = *found;
    return found != nullptr;
  };
  for (size_t index = 0; index < numbers_.size(); ++index) {
    if (!find(fmt::format("n{}", index), numbers_[index].field)) return false;
  }
  for (size_t index = 0; index < texts_.size(); ++index) {
    if (!find(fmt::format("t{}_0", type_ == ProbeType::uprobe ? index : 0), texts_[index].field))
      return false;
  }
  return true;
}

uint64_t FetchList::read(const Number& number, const ProbeHit& hit) const {
  const Location& location = number.location;
  if (!is_fetched(location))
    return location.number + (location.kind == Location::Kind::address ? hit.load_bias : 0);
  const uint64_t value = numbers_[number.index].field.read_integer(hit.record, {});
  return location.kind == Location::Kind::in_register ? value >> location.number * 8 : value;
}

std::string_view FetchList::read_string(ftrace::Bytes record) const {
  return texts_.empty() ? "" : ftrace::as_c_string(texts_[0].field.locate(record, {}));
}

void FetchList::append(const Value& value, const ProbeHit& hit, std::vector<std::byte>& out) const {
  if (value.kind == Parameter::Kind::text || value.kind == Parameter::Kind::counted_text) {
    append_text(value, hit, out);
    return out.push_back(std::byte{0});
  }
  // Only the lowest bit of a boolean need be set right.
  const uint64_t number = read(value.number, hit) & (value.kind == Parameter::Kind::boolean ? 1 : UINT64_MAX);
  append_bytes({reinterpret_cast<const char*>(&number), value.size}, out);
}

void FetchList::append_text(const Value& value, const ProbeHit& hit, std::vector<std::byte>& out) const {
  const bool is_counted = value.kind == Parameter::Kind::counted_text;
  const uint64_t length = is_counted ? read(value.length, hit) : UINT64_MAX;
  if (length == 0) return;
  const uint64_t address = read(value.number, hit);
  if (!value.text || address == 0) return append_bytes("(null)", out);
  if (type_ == ProbeType::uprobe && !is_user_address(address)) return append_bytes("(fault)", out);
  std::string_view text;
  if (type_ == ProbeType::uprobe) {
    const size_t offset = std::min<size_t>(texts_[*value.text].field.offset, hit.record.size());
    const ftrace::Bytes bytes =
        hit.record.subspan(offset, std::min(text_bytes(), hit.record.size() - offset));
    text = is_counted ? std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size())
                      : ftrace::as_c_string(bytes);
  } else {
    text = hit.strings[*value.text];
  }
  text = text.substr(0, length);
  const bool is_whole = is_counted ? text.size() == length : text.size() < text_bytes();
  if (!is_whole) text = whole_characters(text, text_bytes() - 1);
  for (size_t null = 0; (null = text.find('\0')) != std::string_view::npos; text.remove_prefix(null + 1)) {
    append_bytes(text.substr(0, null), out);
    append_bytes(wire::embedded_null_text, out);
  }
  append_bytes(text, out);
  if (!is_whole) append_bytes("...(cut)", out);
}

}  // namespace weft::capture
