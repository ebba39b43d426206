#pragma once

#include "capture/jit/v8_heap.hpp"
#include "capture/jit/v8_tables.hpp"

namespace weft::capture {

/// A piece of V8's generated code.
struct V8Code {
  uint64_t object = 0;
  uint64_t begin = 0;  ///< The address of its first instruction.
  uint64_t relocations = 0;
  uint64_t shared = 0;    ///< If it is optimised, by Maglev or TurboFan: its outermost function.
  uint64_t bytecode = 0;  ///< If it is baseline code, which Sparkplug has made from this.
};

/// Names JavaScript's functions, each given by its SharedFunctionInfo.
class JavaScriptFunctions {
 public:
  JavaScriptFunctions(V8Heap& heap, const V8Layout& layout, FrameNumbering numbering)
      : heap_(heap), layout_(layout), numbering_(std::move(numbering)) {}

  /// Of a closure; 0 if it is none.
  uint64_t shared_of(uint64_t closure);
  /// Of the outermost function in optimised code; 0 for other code.
  uint64_t shared_of_code(uint64_t code);
  /// What baseline code was made from; 0 for other code.
  uint64_t bytecode_of_code(uint64_t code);
  /// Of an instruction in baseline code; negative if it is not known.
  int64_t offset_in_bytecode(const V8Code& code, int64_t offset);
  /// The function that has this bytecode, which is most likely `guess`; 0 if none is found.
  uint64_t shared_of_bytecode(uint64_t bytecode, uint64_t guess);

  // These append the numbers of frames, innermost first.

  /// `offset` is in the bytecode, or negative if it is not known.
  void add_interpreted(uint64_t shared, uint64_t bytecode, int64_t offset, std::vector<uint64_t>& frames);
  /// `offset` is that of an instruction in the optimised code. If `is_call`, it is of a call's last byte.
  /// Returns false if functions that were inlined there may be missing.
  bool add_optimised(const V8Code& code, int64_t offset, bool is_call, std::vector<uint64_t>& frames);
  /// For a frame that is JavaScript's, but whose function can no longer be told.
  void add_unknown(std::vector<uint64_t>& frames);

 private:
  /// Tells an object from a later one at its address.
  using Identity = std::array<uint64_t, 2>;
  struct Script {
    Identity identity{};
    std::string file;
    int32_t first_line = 1;
    std::vector<uint32_t> line_ends;  ///< The last is the end of the text. Empty if that cannot be read.

    /// 0 if it is not known.
    uint32_t line_of(int64_t position) const;
  };
  struct Function {
    Identity identity{};
    std::string name;
    int64_t position = -1;
    std::unordered_map<int64_t, uint64_t> numbers;  ///< By the position in the script.
  };
  struct KnownTable {
    Identity identity{};
    V8Table table;
  };

  bool has_bytecode(uint64_t shared, uint64_t bytecode);
  uint64_t search_scripts(uint64_t bytecode);
  const Script& script_at(uint64_t script);
  void read_name(uint64_t scope, Function& function);
  /// What `read` makes of the bytes of an array that describes `code`. It is valid until the next call.
  template <class Read>
  const V8Table& table_at(uint64_t array, uint64_t code, Read read);
  /// V8's SourcePosition of an offset in the code that an array describes; 0 for none.
  uint64_t position_in(uint64_t array, uint64_t code, int64_t offset);
  /// The same for a call in optimised code, from the exit by which it would be deoptimised.
  uint64_t position_of_call(const V8Code& code, int64_t return_offset, int64_t exits_offset);
  /// `position` is in the script, or negative for the function's own.
  void add(uint64_t shared, int64_t position, std::vector<uint64_t>& frames);

  V8Heap& heap_;
  const V8Layout& layout_;
  FrameNumbering numbering_;
  std::unordered_map<uint64_t, Script> scripts_;
  std::unordered_map<uint64_t, Function> functions_;
  std::unordered_map<uint64_t, KnownTable> tables_;
  std::unordered_map<uint64_t, uint64_t> shared_by_bytecode_;
  uint64_t next_search_ns_ = 0;
};

}  // namespace weft::capture
