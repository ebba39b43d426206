#include "reader/stacks/inlined_coroutines.hpp"

#include <algorithm>

#include "symbols/demangle.hpp"

namespace weft::reader {
namespace {

/// Whether it is of the code that runs when a coroutine is resumed, as clang and gcc name that.
bool is_resumed_part(std::string_view symbol) {
  return symbol.find(".resume") != std::string_view::npos || symbol.find(".actor") != std::string_view::npos;
}

std::string_view without_clone(std::string_view name) { return name.substr(0, name.find(" [clone ")); }

}  // namespace

InlinedCoroutines::InlinedCoroutines(symbols::Binary& binary, std::span<const uint64_t> span_addresses)
    : binary_(binary) {
  for (const uint64_t address : span_addresses) {
    if (const symbols::Function* const function = binary.function_at(address))
      spans_by_function_.emplace(function->address, address);
  }
}

bool InlinedCoroutines::add_if_coroutine(uint64_t address, const std::string& function) {
  bool is_coroutine = is_resumed_part(function) || binary_.debug_info()->is_in_coroutine(address);
  // With lines alone, the debugging information has neither variables nor qualified names.
  for (const symbols::Function& other : binary_.functions().all()) {
    if (!is_resumed_part(other.symbol)) continue;
    const std::string_view name = without_clone(binary_.name_of(other));
    if (name != function && !("::" + symbols::qualified_name(name)).ends_with("::" + function)) continue;
    coroutines_.emplace(name);
    is_coroutine = true;
  }
  if (is_coroutine) coroutines_.emplace(without_clone(function));
  return is_coroutine;
}

bool InlinedCoroutines::examine(uint64_t function_address) {
  const auto [place, is_new] = examined_.try_emplace(function_address);
  for (auto [span, end] = spans_by_function_.equal_range(function_address); is_new && span != end; ++span) {
    const std::vector<symbols::SourceFrame> sources = binary_.source_at(span->second);
    place->second |= sources.size() < 2 || !add_if_coroutine(span->second, sources[0].function);
  }
  return place->second;
}

void InlinedCoroutines::correct(const symbols::Function& function, std::span<Frame> frames) {
  if (is_resumed_part(function.symbol)) {
    for (const auto& [address, span] : spans_by_function_) examine(address);
  }
  if (spans_by_function_.contains(function.address)) frames.back().has_span = examine(function.address);
  for (Frame& frame : frames) frame.has_span |= coroutines_.contains(without_clone(frame.symbol));
}

}  // namespace weft::reader
