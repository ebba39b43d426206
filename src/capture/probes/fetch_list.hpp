#pragma once

// What the kernel fetches at one site, and how values are read from its record.
//
// The kernel's own string type has no bound, and a long string overflows a uprobe's buffer. So text in a
// program is fetched as an array of words, of which those that cannot be read are zero. A kprobe would leave
// such words as an earlier event wrote them, but has room for any one string. So there each string gets a
// probe of its own, here called a round.

#include "capture/probes/plan.hpp"

namespace weft::capture {

/// The kernel's record of one hit.
struct ProbeHit {
  ftrace::Bytes record;
  uint64_t load_bias = 0;
  /// A kprobe's strings, from all of its rounds.
  std::span<const std::string> strings;
};

class FetchList {
 public:
  struct Number {
    symbols::Location location;
    size_t index = 0;  ///< Among the fetched numbers, if it is one.
  };
  struct Value {
    symbols::Parameter::Kind kind;
    uint32_t size;
    Number number;  ///< For text, its address.
    Number length;
    std::optional<size_t> text;  ///< Its place among the fetched texts.
  };

  explicit FetchList(const ProbeSite& site)
      : type_(site.type), offset_less_address_(site.offset - site.address) {}

  Number add(const symbols::Location& location, uint32_t size = sizeof(uint64_t));
  Value add(const symbols::Parameter& parameter);

  // The rest is for when all have been added.
  size_t round_count() const;
  /// In the kernel's syntax, each with a space before it.
  std::string arguments(size_t round) const;
  /// The same for lists that can share an event.
  std::string types() const;
  /// Learns where the arguments lie. False if one is missing.
  bool bind(const ftrace::EventFormat& format);

  uint64_t read(const Number& number, const ProbeHit& hit) const;
  /// The string of a kprobe's round.
  std::string_view read_string(ftrace::Bytes record) const;
  /// Adds a value's bytes to those of a CTF event.
  void append(const Value& value, const ProbeHit& hit, std::vector<std::byte>& out) const;

 private:
  struct Argument {
    std::string name;
    std::string source;
    std::string type;
  };
  struct FetchedNumber {
    std::string source;
    uint32_t size;
    ftrace::Field field;
  };
  struct FetchedText {
    symbols::Location pointer;
    ftrace::Field field;
  };

  size_t text_bytes() const;
  std::string text_source(const symbols::Location& pointer, size_t skipped) const;
  std::vector<Argument> list(size_t round) const;
  void append_text(const Value& value, const ProbeHit& hit, std::vector<std::byte>& out) const;

  ProbeType type_;
  uint64_t offset_less_address_;
  std::vector<FetchedNumber> numbers_;
  std::vector<FetchedText> texts_;
};

}  // namespace weft::capture
