#pragma once

#include <functional>

#include "symbols/debug_info.hpp"

namespace weft::symbols {

/// The table from which Go's runtime makes its tracebacks (.gopclntab), so no stripping removes it. It has
/// each function's name, lines, inlined calls and frame size. This reads those of Go 1.18 and later.
///
/// Addresses are the file's own. What is damaged reads as unknown.
class GoTable {
 public:
  struct Function {
    uint64_t address = 0;
    std::string_view name;
    bool is_outermost = false;        ///< Go's own tracebacks end here.
    bool sets_stack_pointer = false;  ///< In some way that frame_bytes_at() does not describe.
    std::string_view record;          ///< Go's `_func`, and what follows it.
  };

  /// Nothing unless the file has Go code. The file must outlive the table.
  static std::optional<GoTable> find(const ElfFile& file);
  /// A table that outlives the file, as its bytes are put in `storage`. It knows of no inlined calls.
  GoTable copy_into(std::string& storage) const;

  size_t size() const { return count_; }
  /// They are in order of address.
  Function operator[](size_t index) const;
  /// The last function that starts at or before `address`, if that is within the table's code.
  std::optional<Function> function_at(uint64_t address) const;
  /// Without the padding that follows it. 0 for what is not Go's, such as C code that its linker has placed.
  uint64_t size_of(const Function& function) const;

  /// How far the stack pointer is below the return address at an instruction.
  std::optional<uint32_t> frame_bytes_at(const Function& function, uint64_t address) const;
  /// As DebugInfo::source_at.
  std::vector<SourceFrame> source_at(uint64_t address) const;
  /// As DebugInfo::inlined_copies, with the address of the function that holds each.
  std::vector<InlinedCopy> inlined_copies(const std::function<bool(std::string_view)>& is_wanted) const;

 private:
  struct InlinedCall {
    std::string_view name;
    uint64_t call_address;  ///< Of an instruction that has the call's place in the source.
  };

  GoTable(std::string_view bytes, uint64_t text_address);

  /// Calls `visit(value, end)` for each run of instructions that have one value, until it returns false.
  template <class Visit>
  void for_each_run(const Function& function, uint32_t offset, Visit visit) const;
  /// -1 if there is none.
  int32_t value_at(const Function& function, uint32_t offset, uint64_t address) const;
  uint32_t inlining_offset(const Function& function) const;
  std::optional<InlinedCall> inlined_call(const Function& function, int32_t index) const;
  bool has_sound_inlined_calls() const;

  std::string_view bytes_;
  uint64_t text_address_;
  bool has_start_lines_;  ///< Go 1.20 added them, which changed two layouts.
  size_t count_ = 0;
  std::string_view names_, units_, files_, values_, functions_;
  std::string_view function_data_;  ///< It lies outside the table.
};

/// Whether Go's linker had a part in the file, whatever its version.
bool has_go_code(const ElfFile& file);

/// A segment as words, with the pointers filled in that lld leaves to the loader.
std::vector<uint64_t> relocated_words(const ElfFile& file, const ElfFile::Segment& segment);

}  // namespace weft::symbols
