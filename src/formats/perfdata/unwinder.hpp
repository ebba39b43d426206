#pragma once

#include "formats/perfdata/recording.hpp"
#include "model/mappings.hpp"
#include "symbols/code_file.hpp"
#include "unwind/stack_record.hpp"
#include "unwind/x86/rule_cache.hpp"

namespace weft::perfdata {

/// Whether a sample has the registers of an x86-64 thread.
bool can_unwind(const Description& description, const Sample& sample);

/// Turns the copies of stacks that `perf record --call-graph dwarf` makes into addresses.
class Unwinder {
 public:
  struct Result {
    std::span<const uint64_t> frames;  ///< Valid until the next call.
    uint8_t flags;                     ///< unwind::stack_cut and unwind::stack_guessed.
  };

  explicit Unwinder(const Recording& recording);

  /// can_unwind() must hold for the sample.
  Result unwind(const Sample& sample);
  /// The user's folders that it searches.
  const std::vector<std::string>& folders() const { return folders_; }

 private:
  class Thread;

  /// Null if it is not found.
  symbols::CodeFile* file_of(model::KnownMapping& mapping);

  const Recording& recording_;
  std::vector<std::string> folders_;
  model::Mappings mappings_;
  std::vector<std::unique_ptr<symbols::CodeFile>> files_;
  std::map<std::pair<std::string, std::string>, size_t> file_numbers_;  ///< By path and identity; from 1.
  unwind::RuleCache<14> rules_{};
  uint64_t frames_[unwind::max_stack_depth] = {};
};

}  // namespace weft::perfdata
