#include "symbols/other_tables.hpp"

#include <algorithm>

#include "symbols/binary.hpp"
#include "symbols/compressed_sections.hpp"

namespace weft::symbols {
namespace {

unwind::Rule go_rule_at(const GoTable& table, uint64_t address) {
  using unwind::Step;
  // A handler returns to this function's first instruction, so it is the byte before that is looked up.
  if (const auto next = table.function_at(address + 1); next && next->name.starts_with("runtime.sigreturn"))
    return {.step = Step::signal};
  const auto function = table.function_at(address);
  const auto frame_bytes = function ? table.frame_bytes_at(*function, address) : std::nullopt;
  if (!frame_bytes || *frame_bytes > INT32_MAX - 8) return {};
  const std::string_view name = function->name;
  if (function->is_outermost && name != "runtime.sigtramp") return {.step = Step::outermost};
  // cgocallback makes its frame look the same on both stacks.
  if (function->sets_stack_pointer && address != function->address && name != "runtime.cgocallback") {
    // These give up their goroutine, which another thread may be running by now.
    if (name == "runtime.mcall" || name == "runtime.morestack") return {.step = Step::outermost};
    unwind::Rule rule = {.step = Step::switched};
    rule.extra = *frame_bytes == 0 ? 1 : 0;
    return rule;
  }
  const bool is_injected = name == "runtime.asyncPreempt" || name == "runtime.sigpanic";
  return {.offset = static_cast<int32_t>(*frame_bytes + 8),
          .step = is_injected ? Step::injected : Step::direct,
          .rbp_slot = *frame_bytes == 0 ? unwind::unchanged : int8_t{-2},
          .rbx_slot = unwind::lost};
}

}  // namespace

OtherTables::OtherTables(std::unique_ptr<ElfFile> file, const std::string& path) {
  if (!file || !file->is_x86_64()) return;
  Binary binary(std::move(file), path);
  if (const GoTable* const table = binary.go_table()) go_table_ = table->copy_into(go_bytes_);
  frames_bytes_ = read_section(binary.file(), ".debug_frame");
  if (frames_bytes_.empty() && binary.debug_file() != nullptr)
    frames_bytes_ = read_section(*binary.debug_file(), ".debug_frame");
  unwind::Fde fde;
  for (uint64_t entry = 0; read_debug_fde(frames(), entry, fde); entry = fde.next_entry) {
    if (fde.begin < fde.end) index_.emplace_back(fde.begin, entry);
  }
  std::ranges::sort(index_);
}

unwind::Region OtherTables::frames() const {
  return {reinterpret_cast<const uint8_t*>(frames_bytes_.data()), 0, frames_bytes_.size()};
}

unwind::Rule OtherTables::rule_at(uint64_t address) const {
  if (go_table_) {
    if (const unwind::Rule rule = go_rule_at(*go_table_, address); rule.step != unwind::Step::none)
      return rule;
  }
  unwind::Fde fde;
  const auto after = std::ranges::upper_bound(index_, std::pair(address, UINT64_MAX));
  const bool is_found =
      after != index_.begin() && read_debug_fde(frames(), after[-1].second, fde) && address < fde.end;
  return is_found ? rule_from(fde, address) : unwind::Rule{};
}

}  // namespace weft::symbols
