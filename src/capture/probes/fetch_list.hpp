#pragma once

// What the kernel fetches at one site, and how values are read from its record.
//
// The kernel's string type has no bound, and a long string overflows a uprobe's buffer. So a uprobe fetches
// text as an array of words, in which unreadable words are zero. A kprobe would leave stale data in such
// words, but its buffer has room for any one string. So a kprobe site gets a separate probe for each string,
// here called a pass.

#include "capture/probes/plan.hpp"

namespace weft::capture {

/// The kernel's record of one hit.
struct ProbeHit {
  ftrace::Bytes record;
  uint64_t load_bias = 0;
  /// A kprobe's strings, from all of its passes.
  std::span<const std::string> strings;
};

class FetchList {
 public:
  struct Number {
    symbols::Location location;
    size_t index = 0;  ///< Its index among the fetched numbers, if the kernel fetches it.
  };
  struct Value {
    symbols::Parameter::Kind kind;
    uint32_t size;
    Number number;  ///< For text, its address.
    Number length;
    std::optional<size_t> text;  ///< Its index among the fetched texts.
  };

  explicit FetchList(const ProbeSite& site)
      : type_(site.type), address_to_offset_(site.offset - site.address) {}

  Number add(const symbols::Location& location, uint32_t size = sizeof(uint64_t));
  Value add(const symbols::Parameter& parameter);

  // Call the remaining methods only after the last add().
  size_t pass_count() const;
  /// The fetch arguments in the kernel's syntax, each with a space before it.
  std::string arguments(size_t pass) const;
  /// The arguments' names and types. Sites for which this is equal can share a kernel event.
  std::string types() const;
  /// Finds the arguments' offsets in the event's format. False if one is missing.
  bool bind(const ftrace::EventFormat& format);

  uint64_t read(const Number& number, const ProbeHit& hit) const;
  /// The string that one pass of a kprobe has fetched.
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
  std::vector<Argument> list(size_t pass) const;
  void append_text(const Value& value, const ProbeHit& hit, std::vector<std::byte>& out) const;

  ProbeType type_;
  uint64_t address_to_offset_;
  std::vector<FetchedNumber> numbers_;
  std::vector<FetchedText> texts_;
};

}  // namespace weft::capture
