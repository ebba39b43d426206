#pragma once

// What translated code writes to its log. Most records are a run's number, and then the run's 64-bit words.
// The others start with a word that no run has.

#include <cstring>
#include <optional>

#include "replay/log_writer.hpp"

namespace weft::itrace::x86 {

/// The next two words are a reading of the time-stamp counter.
constexpr uint32_t counter_word = UINT32_MAX;
constexpr size_t counter_record_words = 3;

/// Follows a run that ends in a `rep movs`, and is followed by the bytes that it has written.
struct CopyRecord {
  static constexpr uint32_t first_word = UINT32_MAX - 1;
  /// Translated code can round to this without touching the flags.
  static constexpr size_t padding_bytes = 256;

  uint32_t word;
  uint32_t size;
  uint64_t destination;
  uint64_t source;

  /// With the bytes and at least one of padding.
  size_t words() const { return ((sizeof *this + size) / padding_bytes + 1) * padding_bytes / sizeof word; }

  /// Nothing unless `records` starts with a whole one.
  static std::optional<CopyRecord> at(std::span<const uint32_t> records) {
    CopyRecord copy{};
    if (records.size_bytes() < sizeof copy || records[0] != first_word) return std::nullopt;
    std::memcpy(&copy, records.data(), sizeof copy);
    return copy.size <= UINT16_MAX && copy.words() <= records.size() ? std::optional(copy) : std::nullopt;
  }
};

struct RecordStart {
  replay::RunId run;  ///< Empty if the record is not a run's.
  size_t words;       ///< It can exceed what is left, if the program has overwritten the log.
};

inline RecordStart first_record(std::span<const uint32_t> records, const replay::LogWriter& log) {
  const uint32_t word = *static_cast<const volatile uint32_t*>(records.data());
  if (word - 1 < log.effects().size() - 1) return {word, 1 + 2 * size_t{log.words_of(word).words}};
  const std::optional<CopyRecord> copy = CopyRecord::at(records);
  return {replay::empty_run, copy ? copy->words() : counter_record_words};
}

}  // namespace weft::itrace::x86
