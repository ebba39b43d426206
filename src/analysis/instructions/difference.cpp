#include "analysis/instructions/difference.hpp"

#include <algorithm>

#include "replay/cursor.hpp"

namespace weft::analysis {
namespace {

/// Numbers for the names of functions, which two logs share.
using Names = std::map<std::string, uint32_t>;

/// A call's instructions, one at a time.
class InstructionWalker {
 public:
  InstructionWalker(const CallInLog& side, Names& names)
      : cursor_(*side.log, *side.call), place_{&side.log->code()} {
    for (const replay::Function& function : place_.code->functions) {
      const std::string name = function.name.empty()
                                   ? describe_place({}, place_.code->modules[function.module].path, 0)
                                   : function.name;
      identities_.emplace_back(names.try_emplace(name, names.size()).first->second, function.address);
    }
  }

  bool next() {
    place_.address += place_.length;
    if (lengths_.empty()) {
      do {
        if (!cursor_.next()) return false;
      } while (!cursor_.is_block());
      place_.block = cursor_.block();
      place_.address = place_.block->address;
      lengths_ = place_.block->lengths;
    }
    place_.length = lengths_.front();
    lengths_ = lengths_.subspan(1);
    return true;
  }

  const CodePlace& place() const { return place_; }
  std::pair<uint32_t, uint64_t> identity() const {
    const auto [name, start] = identities_[place_.block->function];
    return {name, place_.address - start};
  }

 private:
  replay::Cursor cursor_;
  CodePlace place_;
  std::span<const uint8_t> lengths_;
  std::vector<std::pair<uint32_t, uint64_t>> identities_;  ///< Each function's name and address.
};

void find_divergence(const std::array<CallInLog, 2>& calls, CallDifference& difference) {
  Names names;
  std::array walkers = {InstructionWalker(calls[0], names), InstructionWalker(calls[1], names)};
  std::array<CodePlace, 2> last;
  for (;; ++difference.common_instructions) {
    last = {walkers[0].place(), walkers[1].place()};
    const std::array has_next = {walkers[0].next(), walkers[1].next()};
    if (has_next[0] && has_next[1] && walkers[0].identity() == walkers[1].identity()) continue;
    if (difference.common_instructions != 0) difference.last_common = last[0];
    for (const size_t side : {0, 1}) {
      if (!has_next[side]) continue;
      difference.next[side] = walkers[side].place();
      difference.has_branched[side] = walkers[side].place().address != last[side].address + last[side].length;
    }
    return;
  }
}

std::vector<CallDifference::Function> compare_functions(const std::array<CallInLog, 2>& calls) {
  // By name alone, so that two builds of a program can be compared.
  std::map<std::string, CallDifference::Function> by_name;
  for (const size_t side : {0, 1}) {
    for (const auto& [name, module, counts, file, line] :
         profile_instructions(*calls[side].log, {calls[side].call, 1}).functions) {
      InstructionProfile::Counts& sum =
          by_name.try_emplace(name, CallDifference::Function{name, module}).first->second.counts[side];
      sum = {sum.count + counts.count, sum.self + counts.self, sum.total + counts.total};
    }
  }
  std::vector<CallDifference::Function> functions;
  for (auto& [name, function] : by_name) {
    if (function.change() != 0 || function.counts[0].count != function.counts[1].count)
      functions.push_back(std::move(function));
  }
  std::ranges::sort(functions, {}, [](const auto& function) {
    return std::pair(-std::abs(function.change()), std::string_view(function.name));
  });
  return functions;
}

}  // namespace

CallDifference compare_calls(const std::array<CallInLog, 2>& calls) {
  CallDifference difference = {.functions = compare_functions(calls)};
  find_divergence(calls, difference);
  return difference;
}

}  // namespace weft::analysis
