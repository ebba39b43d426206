#pragma once

#include "present/page/contents.hpp"
#include "present/text/json.hpp"

namespace weft::present {

/// A JSON array that holds each value once.
class JsonTable {
 public:
  /// The index of the value that `write` makes with a JsonWriter.
  size_t add(const auto& write) { return add_text(json_text(write)); }
  void write(JsonWriter& json) const;

 private:
  size_t add_text(std::string value);

  std::unordered_map<std::string, size_t> indexes_;
  std::vector<const std::string*> values_;
};

/// Turns times, texts and stacks into the numbers that the page's data has in their place.
class PageTables {
 public:
  explicit PageTables(PageContents& contents) : contents_(contents) { stack(no_stack); }

  const PageContents& contents() const { return contents_; }
  /// From the first event. JavaScript's numbers are exact only up to 2^53, which a date in nanoseconds
  /// exceeds.
  int64_t time(int64_t time_ns) const {
    return static_cast<int64_t>(static_cast<uint64_t>(time_ns) - contents_.survey.first_ns);
  }
  size_t text(std::string_view words);
  size_t stack(StackId id);

  /// The members `texts`, `frames` and `stacks`. Call it last.
  void write(JsonWriter& json) const;

 private:
  size_t frame(const Frame& frame);

  PageContents& contents_;
  JsonTable texts_, frames_, stacks_;
  std::unordered_map<StackId, size_t> stack_indexes_;
};

}  // namespace weft::present
