#include "model/filter.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <compare>

namespace weft::model {
namespace {

bool satisfies(std::partial_ordering order, Comparison::Operator operation) {
  switch (operation) {
    case Comparison::equal:
      return std::is_eq(order);
    case Comparison::unequal:
      return std::is_neq(order);
    case Comparison::less:
      return std::is_lt(order);
    case Comparison::at_most:
      return std::is_lteq(order);
    case Comparison::greater:
      return std::is_gt(order);
    case Comparison::at_least:
      return std::is_gteq(order);
    default:
      return false;
  }
}

/// As in the kernel, a pattern that starts with '!' is negated.
bool is_like(std::string_view text, const std::string& pattern) {
  // The buffer is reused, so that matching does not allocate.
  thread_local std::string terminated;
  terminated = text;
  const bool is_negated = pattern.starts_with('!');
  return (::fnmatch(pattern.c_str() + (is_negated ? 1 : 0), terminated.c_str(), 0) == 0) != is_negated;
}

bool text_matches(const Comparison& comparison, std::string_view text) {
  return comparison.operation == Comparison::like ? is_like(text, comparison.spelling)
                                                  : text == comparison.spelling;
}

/// Compares a boolean or an enumeration by its name.
bool has_name(const Comparison& comparison, const Value& value) {
  if (value.kind() == Kind::boolean) return text_matches(comparison, value.bits() != 0 ? "true" : "false");
  return value.type() != nullptr &&
         std::any_of(value.type()->labels.begin(), value.type()->labels.end(), [&](const Label& label) {
           return value.has(label) && text_matches(comparison, label.name);
         });
}

/// The value is one CPU's number, or a mask of them in an array.
bool cpus_match(const Comparison& comparison, const Value& value) {
  const auto is_listed = [&](uint64_t cpu) {
    return cpu / 64 < comparison.cpu_set.size() && ((comparison.cpu_set[cpu / 64] >> (cpu % 64)) & 1) != 0;
  };
  size_t held = 0;
  size_t shared = 0;
  if (value.is_integer()) {
    held = 1;
    shared = is_listed(value.bits()) ? 1 : 0;
  } else if (value.kind() == Kind::array && value[0].is_integer()) {
    const unsigned width = value[0].type()->bits;
    for (size_t cpu = 0; cpu < value.size() * width; ++cpu) {
      if (((value[cpu / width].bits() >> (cpu % width)) & 1) == 0) continue;
      ++held;
      shared += is_listed(cpu) ? 1 : 0;
    }
  } else {
    return false;
  }
  if (comparison.operation == Comparison::has_bits) return shared != 0;
  size_t listed = 0;
  for (const uint64_t word : comparison.cpu_set) listed += std::popcount(word);
  return (shared == held && shared == listed) == (comparison.operation == Comparison::equal);
}

}  // namespace

bool Comparison::holds(const Value& value) const {
  if (value.is_integer() && constant == integer) {
    if (operation == has_bits) return (value.bits() & bits) != 0;
    const bool value_is_negative =
        value.kind() == Kind::signed_integer && static_cast<int64_t>(value.bits()) < 0;
    return satisfies(
        value_is_negative == is_negative ? value.bits() <=> bits : is_negative <=> value_is_negative,
        operation);
  }
  if (value.kind() == Kind::variant) return holds(value.selected());
  if (constant == cpus) return cpus_match(*this, value);
  const bool is_textual = operation == equal || operation == unequal || operation == like;
  if (value.kind() == Kind::string)
    return is_textual && text_matches(*this, value.text()) != (operation == unequal);
  if (constant == text) return value.is_integer() && has_name(*this, value) != (operation == unequal);
  if (!value.is_integer() && value.kind() != Kind::real) return false;
  // A constant is rounded as the field was, or 0.1 would never equal a float.
  const bool is_float = value.kind() == Kind::real && value.type() != nullptr && value.type()->bits == 32;
  return satisfies(value.as<double>() <=> (is_float ? double{static_cast<float>(number)} : number),
                   operation);
}

bool Comparison::applies_to(const Type& type) const {
  switch (type.kind) {
    case Kind::variant:
      return std::any_of(type.members.begin(), type.members.end(),
                         [&](const Member& option) { return applies_to(*option.type); });
    case Kind::string:
      return constant != cpus && (operation == equal || operation == unequal || operation == like);
    case Kind::real:
      return constant <= real && operation != has_bits;
    case Kind::boolean:
      return constant <= real || text_matches(*this, "true") || text_matches(*this, "false");
    case Kind::unsigned_integer:
    case Kind::signed_integer:
      return constant != text || std::any_of(type.labels.begin(), type.labels.end(), [&](const Label& label) {
               return text_matches(*this, label.name);
             });
    default:
      return type.kind == Kind::array && constant == cpus;
  }
}

std::string Filter::objection(size_t slot, const Type& type) const {
  for (const Step& step : steps_) {
    const Comparison& comparison = step.comparison;
    if (comparison.slot != slot || comparison.applies_to(type)) continue;
    const std::string& name = names_[slot];
    if (type.kind == Kind::string) return fmt::format("'{}' is text, which takes only ==, != and ~", name);
    if (type.kind > Kind::string) return fmt::format("'{}' is not a single number or text", name);
    if (!type.labels.empty()) return fmt::format("'{}' has no label '{}'", name, comparison.spelling);
    return fmt::format("'{}' is a number, which cannot be compared with '{}' in that way", name,
                       comparison.spelling);
  }
  return {};
}

}  // namespace weft::model
