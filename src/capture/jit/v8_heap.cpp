#include "capture/jit/v8_heap.hpp"

#include <algorithm>

#include "base/bytes.hpp"
#include "base/utf8.hpp"

namespace weft::capture {
namespace {

// These are the same in every version that weft reads.
constexpr uint64_t map_type_offset = 12, array_length_offset = 8, array_data_offset = 16;
constexpr uint64_t string_length_offset = 12, string_data_offset = 16;
enum StringBits : uint16_t {
  sequential_string = 0,
  joined_string = 1,
  external_string = 2,
  sliced_string = 3,
  thin_string = 5,
  string_kind_mask = 7,
  one_byte_string = 8,
  uncached_string = 16,
};

}  // namespace

std::optional<V8Layout> V8Layout::read(ProcessMemory& memory, const RuntimeSymbols& symbols) {
  bool is_complete = true;
  const auto value = [&](const std::string& name, std::optional<int64_t> otherwise = {}) -> int64_t {
    const auto found = symbols.lower_bound(name);
    if (found != symbols.end() && found->first.starts_with(name))
      return memory.get<int32_t>(found->second.address);
    is_complete = is_complete && otherwise;
    return otherwise.value_or(0);
  };
  // A field's name is followed by that of its type, which changes more often.
  const auto offset = [&](const std::string& name, std::optional<int64_t> otherwise = {}) {
    return static_cast<uint64_t>(value("v8dbg_class_" + name + "__", otherwise));
  };
  const auto type = [&](const std::string& name, std::optional<int64_t> otherwise = {}) {
    return static_cast<uint16_t>(value("v8dbg_type_" + name + "__", otherwise));
  };
  const auto index = [&](const std::string& name, std::optional<int64_t> otherwise = {}) {
    return static_cast<uint64_t>(value("v8dbg_DeoptimizationData" + name + "Index", otherwise));
  };
  // Node 18 to 26.
  const int64_t major = value("_ZN2v88internal7Version6major_E");
  if (major < 10 || major > 14 || value("v8dbg_TaggedSize") != 8) return std::nullopt;
  const auto sizes = symbols.find(v8_bytecode_sizes_symbol);
  const V8Layout layout = {
      .type = {type("SharedFunctionInfo"), type("Script"), type("ScopeInfo"), type("BytecodeArray"),
               type("Code"), type("InstructionStream", V8Heap::no_type), type("WeakFixedArray")},
      .function_shared = offset("JSFunction__shared"),
      .shared_data = 8,
      .shared_name = offset("SharedFunctionInfo__name_or_scope_info"),
      .shared_script = offset("SharedFunctionInfo__name_or_scope_info") + 16,
      .script_name = offset("Script__name"),
      .script_source = offset("Script__source"),
      .bytecode_header = offset("BytecodeArray__data"),
      .bytecode_positions = major < 12 ? 32U : 24U,
      .code_data = major < 12 ? 16U : 8U,
      .code_positions = major < 12 ? 24U : 16U,
      .code_header = offset("Code__instruction_start", 0),
      .code_size = major < 13 ? 0 : offset("Code__instruction_size", 0),
      .are_relocations_in_code = major < 12,
      .deopt_literals_index = index("LiteralArray", 2),
      .deopt_shared_index = index("WrappedSharedFunctionInfo", index("SharedFunctionInfo", 6)),
      .deopt_inlinings_index = index("InliningPositions", 7),
      .has_early_position = value("v8dbg_scopeinfo_idx_first_vars") == 5,
      .frame_function = value("v8dbg_off_fp_function"),
      .frame_bytecode = value("v8dbg_off_fp_bytecode_array", -32),
      .frame_bytecode_offset = value("v8dbg_off_fp_bytecode_offset", -40),
      .has_position_flags = major >= 14,
      .bytecode_sizes =
          sizes != symbols.end() ? memory.bytes(sizes->second.address, sizes->second.size) : ""};
  return is_complete ? std::optional(layout) : std::nullopt;
}

uint16_t V8Heap::type_in_map(uint64_t map) {
  // The map of a map is its own map.
  const uint64_t meta_map = field(map, 0);
  if (!is_object(meta_map)) return no_type;
  const uint64_t root_map = field(meta_map, 0);
  if (!is_object(root_map) || field(root_map, 0) != root_map) return no_type;
  return memory_.get<uint16_t>(map - 1 + map_type_offset);
}

uint16_t V8Heap::type_of(uint64_t object) { return type_in_map(field(object, 0)); }

uint64_t V8Heap::unwrap(uint64_t object, uint16_t type) {
  constexpr uint64_t last_offset = 32;
  const uint16_t own_type = type_of(object);
  if (own_type == type) return object;
  for (uint64_t offset = 8; own_type != no_type && offset <= last_offset; offset += 8) {
    if (type_of(field(object, offset)) == type) return field(object, offset);
  }
  return 0;
}

uint64_t V8Heap::length_of(uint64_t array) {
  const uint64_t length = field(array, array_length_offset);
  return is_integer(length) ? std::max(integer_of(length), 0) : 0;
}

uint64_t V8Heap::element(uint64_t array, uint64_t index) {
  constexpr uint64_t weak_bit = 2;
  if (index >= length_of(array)) return 0;
  return field(array, array_data_offset + index * 8) & ~weak_bit;
}

std::string V8Heap::bytes_of(uint64_t array, uint64_t header_bytes) {
  constexpr uint64_t max_bytes = 1 << 20;
  const uint64_t length = length_of(array);
  return length <= max_bytes ? memory_.bytes(array - 1 + header_bytes, length) : std::string();
}

bool V8Heap::append(uint64_t string, uint64_t begin, uint64_t count, std::u16string& characters, int depth) {
  constexpr int max_depth = 32;
  const auto size_of = [&](uint64_t object) -> uint64_t {
    return memory_.get<uint32_t>(object - 1 + string_length_offset);
  };
  const uint16_t type = type_of(string);
  if (type >= first_other_type || depth == max_depth || begin + count > size_of(string)) return false;
  const uint64_t first = field(string, string_data_offset), second = field(string, string_data_offset + 8);
  uint64_t data = string - 1 + string_data_offset;
  switch (type & string_kind_mask) {
    case sequential_string:
      break;
    case external_string:
      if ((type & uncached_string) != 0) return false;
      data = second;
      break;
    case thin_string:
      return append(first, begin, count, characters, depth + 1);
    case sliced_string:
      return append(first, begin + static_cast<uint32_t>(integer_of(second)), count, characters, depth + 1);
    case joined_string: {
      const uint64_t split = size_of(first), head = begin < split ? std::min(count, split - begin) : 0;
      return (head == 0 || append(first, begin, head, characters, depth + 1)) &&
             (head == count || append(second, begin + head - split, count - head, characters, depth + 1));
    }
    default:
      return false;
  }
  const size_t width = (type & one_byte_string) != 0 ? 1 : 2;
  const std::string bytes = memory_.bytes(data + begin * width, count * width);
  for (size_t at = 0; at < bytes.size(); at += width)
    characters += width == 1 ? char16_t{load<uint8_t>(&bytes[at])} : load<char16_t>(&bytes[at]);
  return bytes.size() == count * width;
}

std::u16string V8Heap::characters_of(uint64_t string, size_t max_length) {
  std::u16string characters;
  const uint32_t length = is_string(string) ? memory_.get<uint32_t>(string - 1 + string_length_offset) : 0;
  return length <= max_length && append(string, 0, length, characters, 0) ? characters : std::u16string();
}

std::string V8Heap::text_of(uint64_t string) {
  constexpr size_t max_length = 1024;
  const std::u16string characters = characters_of(string, max_length);
  std::string text;
  for (size_t at = 0; at < characters.size(); ++at) {
    uint32_t code = characters[at];
    if (code >> 10 == 0x36 && characters[at + 1] >> 10 == 0x37)
      code = 0x10000 + ((code & 0x3ff) << 10) + (characters[++at] & 0x3ff);
    append_utf8(text, code);
  }
  return text;
}

}  // namespace weft::capture
