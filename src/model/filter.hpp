#pragma once

// Conditions in the kernel's filter syntax: prev_pid == 0 && (next_comm ~ "kworker*" || flags & 4).
// A filter needs no trace: parse it once, find out where each of names() is, and call matches().

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <weft/value.hpp>

namespace weft::model {

/// One comparison of a field with a constant.
struct Comparison {
  enum Operator : uint8_t { equal, unequal, less, at_most, greater, at_least, has_bits, like };
  enum Constant : uint8_t { integer, real, text, cpus };

  size_t slot = 0;  ///< The field's place in Filter::names().
  Operator operation = equal;
  Constant constant = integer;
  bool is_negative = false;
  uint64_t bits = 0;  ///< An integer, in two's complement.
  double number = 0;
  std::string spelling;           ///< The constant as written, without quotes.
  std::vector<uint64_t> cpu_set;  ///< A bit for each CPU in `CPUS{...}`.

  /// False for a value that is absent, or cannot be compared in this way.
  bool holds(const Value& value) const;
  bool applies_to(const Type& type) const;
};

class Filter {
 public:
  /// Throws Error (EINVAL), which shows the place of the mistake.
  static Filter parse(std::string_view expression);

  /// The fields that it names, each once.
  const std::vector<std::string>& names() const { return names_; }

  /// Why a field of this type can never satisfy a comparison that it is in; empty if it can.
  std::string objection(size_t slot, const Type& type) const;

  /// `value_of(slot)` gives the Value of names()[slot], which needs no type. It is asked only for what
  /// decides the result.
  template <class Getter>
  bool matches(Getter&& value_of) const {
    return decide([&](size_t index) { return comparison(index).holds(value_of(comparison(index).slot)); });
  }

  size_t comparison_count() const { return steps_.size(); }
  const Comparison& comparison(size_t index) const { return steps_[index].comparison; }
  /// As matches(), where `holds(index)` gives the outcome of a comparison.
  template <class Test>
  bool decide(Test&& holds) const {
    size_t next = 0;
    while (next < steps_.size()) next = steps_[next].next[holds(next) ? 1 : 0];
    return next == accepted;
  }

 private:
  friend class FilterParser;
  static constexpr size_t accepted = SIZE_MAX;
  static constexpr size_t rejected = SIZE_MAX - 1;

  struct Step {
    Comparison comparison;
    size_t next[2] = {rejected, accepted};  ///< Where to go if it fails, and if it holds.
  };

  std::vector<std::string> names_;
  std::vector<Step> steps_;
};

}  // namespace weft::model
