#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weft::replay {

using RunId = uint32_t;
using BlockId = uint32_t;
using FunctionId = uint32_t;

/// A run is a sequence of basic blocks that were executed in a row. Every run extends a shorter one, down to
/// this empty run.
constexpr RunId empty_run = 0;

struct Module {
  std::string path;  ///< Empty for generated code.
  std::string build_id;
  uint64_t bias = 0;  ///< The load address, which is added to the file's addresses.
};

struct Function {
  uint32_t module = 0;
  FunctionId whole = 0;  ///< For a cold part such as `f.cold`, the function `f`. Otherwise its own id.
  uint64_t address = 0;
  /// An empty name stands for all of a module's code without a symbol. `address` is then the module's bias.
  std::string name;
};

/// What a block's last instruction does.
enum class Ending : uint8_t { none, jump, branch, call, indirect_jump, return_ };
/// Whether --times reads the clock at such an instruction.
constexpr bool is_timed(Ending ending) { return ending == Ending::call || ending == Ending::return_; }

struct Block {
  uint64_t address = 0;
  FunctionId function = 0;
  Ending ending = Ending::none;
  bool is_32_bit = false;
  bool has_switched_stack = false;  ///< Its ending completes a longjmp, a throw or a change of coroutine.
  std::vector<uint8_t> lengths;
  std::vector<uint8_t> bytes;

  uint64_t end() const { return address + bytes.size(); }
  /// Empties it, and keeps its memory.
  void restart(uint64_t new_address, FunctionId new_function);
  void append(std::span<const uint8_t> instruction);
  /// The block of its first `count` instructions, which must be fewer than all.
  Block prefix(size_t count) const;
  /// The block without its first `count` instructions, which must be fewer than all.
  Block suffix(size_t count) const;
};

/// A call that has not returned.
struct CallSite {
  uint64_t return_address = 0;  ///< 0 if it is not known.
  FunctionId caller = 0;
  bool is_signal = false;

  bool operator==(const CallSite&) const = default;
};

/// A memory access or a reading of the clock at a fixed place in a run, in terms of the words that the run
/// logs. Words are numbered from 1 through the whole run, and word 0 is always zero.
///
///   address = word[base] + (word[index] << shift) + displacement
///   value   = word[value] + word[other] + constant, or for more than 8 bytes the words from word[value] on
struct AccessSite {
  enum class Kind : uint8_t { read, write, clock };
  enum class Form : uint8_t {
    plain,
    masked,    ///< word[other] is no part of the value, but has a bit for each element that is accessed.
    if_equal,  ///< Likewise, but the access is made only if `size` bytes of it equal those of word[words].
    /// A `rep stos`: the value is repeated from the address up, or down, to just before word[other]. It ends
    /// its block.
    filled,
  };

  uint64_t displacement = 0;
  uint64_t constant = 0;
  uint16_t base = 0, index = 0, value = 0, other = 0;
  uint16_t words = 0;       ///< How many the run has logged by the end of this instruction.
  uint8_t instruction = 0;  ///< Its position in the block.
  Kind kind = Kind::read;
  Form form = Form::plain;
  uint8_t size = 0;
  uint8_t shift = 0;
  uint8_t element_bytes = 0;

  uint64_t address(const uint64_t* word) const { return word[base] + (word[index] << shift) + displacement; }
};
static_assert(sizeof(AccessSite) == 32);

/// Calls `visit(offset, size)`, in bytes, for each stretch of a vector's elements whose bits are set in
/// `mask`.
template <class Visitor>
void for_each_active_stretch(uint64_t mask, size_t size, size_t element_bytes, Visitor visit) {
  for (size_t offset = 0, begin = 0; offset <= size; offset += element_bytes, mask >>= 1) {
    if ((mask & 1) != 0 && offset + element_bytes <= size) continue;
    if (offset != begin) visit(begin, offset - begin);
    begin = offset + element_bytes;
  }
}

/// Appends numbers and counted strings to a frame's bytes.
class Encoder {
 public:
  template <class Number>
  Encoder& number(Number value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    return *this;
  }
  Encoder& text(std::string_view value) {
    number(static_cast<uint32_t>(value.size())).bytes += value;
    return *this;
  }

  std::string bytes;
};

/// Reads what an Encoder wrote. Past the end it returns zeroes and empty text, and has_failed() becomes true.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  template <class Number>
  Number number() {
    Number value{};
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }
  std::string_view text() { return take(number<uint32_t>()); }
  bool is_at_end() const { return rest_.empty(); }
  bool has_failed() const { return has_failed_; }

 private:
  std::string_view take(size_t size);

  std::string_view rest_;
  bool has_failed_ = false;
};

std::string encode(const Module& module);
std::string encode(const Function& function);
std::string encode(const Block& block);
std::string encode_run(RunId parent, BlockId block, std::span<const AccessSite> sites = {});

/// The tables of a log. References to modules and functions stay valid as they grow.
class Code {
 public:
  /// Adds the entries of a code frame. Stops and returns false at the first invalid one.
  [[nodiscard]] bool decode(std::string_view bytes);

  size_t run_count() const { return run_ends_.size() - 1; }
  std::span<const BlockId> blocks_of(RunId run) const {
    return {run_blocks_.data() + run_ends_[run], run_blocks_.data() + run_ends_[run + 1]};
  }
  /// The sites of one of the blocks that blocks_of() returned, which must be passed by its address there.
  std::span<const AccessSite> sites_of(const BlockId* block) const {
    const RunId run = run_prefixes_[block - run_blocks_.data()];
    return {sites_.data() + site_ends_[run], sites_.data() + site_ends_[run + 1]};
  }
  /// How many words a run logs.
  uint16_t words_of(RunId run) const { return run_words_[run]; }
  std::span<const uint16_t> word_counts() const { return run_words_; }
  const Function& function_of(const Block& block) const { return functions[block.function]; }
  const Module& module_of(const Block& block) const { return modules[function_of(block).module]; }

  std::deque<Module> modules;
  std::deque<Function> functions;
  std::vector<Block> blocks;

 private:
  bool decode_function(Decoder& decoder);
  bool decode_block(Decoder& decoder);
  bool decode_run(Decoder& decoder, bool has_sites);

  std::vector<size_t> run_ends_ = {0, 0};
  std::vector<BlockId> run_blocks_;
  std::vector<RunId> run_prefixes_;  ///< For each of `run_blocks_`, the run that ends with it.
  std::vector<size_t> site_ends_ = {0, 0};
  std::vector<AccessSite> sites_;
  std::vector<uint16_t> run_words_ = {0};
};

}  // namespace weft::replay
