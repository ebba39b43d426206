#include "capture/python/objects.hpp"

#include <algorithm>

namespace weft::capture {
namespace {

// These are the same in every version, as are those in python_records.h.
constexpr uint64_t py_type_name = 24, py_module_dict = 16, py_weak_referent = 16,
                   py_code_qualified_name = 128;
constexpr uint64_t py_set_mask = 32, py_set_table = 40, py_set_entry_bytes = 16;
constexpr uint64_t py_dict_keys = 32;
constexpr uint64_t py_keys_log2_index_bytes = 9, py_keys_kind = 10, py_keys_count = 24, py_keys_indices = 32;

/// Sizes come from the process.
constexpr uint64_t max_table_entries = 1 << 16;

}  // namespace

std::string_view PythonObjects::type_name(uint64_t object) {
  constexpr size_t max_types = 1 << 12;
  if (type_names_.size() == max_types) type_names_.clear();
  const uint64_t type = memory_.get(object + PY_OBJECT_TYPE);
  const auto [place, is_new] = type_names_.try_emplace(type);
  if (is_new) place->second = memory_.c_string(memory_.get(type + py_type_name));
  return place->second;
}

uint64_t PythonObjects::size_of(uint64_t object) {
  return memory_.get(memory_.get(object + PY_OBJECT_TYPE) + PY_TYPE_BASIC_SIZE);
}

std::string PythonObjects::text(uint64_t str) {
  if (type_name(str) != "str") return {};
  const auto state = memory_.get<uint8_t>(str + PY_STR_STATE);
  uint64_t content = str + ((state & PY_STR_IS_ASCII) != 0 ? layout_.ascii_text : layout_.other_text);
  if ((state & PY_STR_IS_COMPACT) == 0) content = memory_.get(str + layout_.other_text);
  const size_t width = state >> 2 & 7;
  const size_t size = std::min<uint64_t>(memory_.get(str + PY_OBJECT_LENGTH) * width, WEFT_PYTHON_FILE_BYTES);
  return utf8_of(memory_.bytes(content, size), width);
}

uint64_t PythonObjects::dict_item(uint64_t dict, std::string_view key) {
  if (type_name(dict) != "dict") return 0;
  const uint64_t keys = memory_.get(dict + py_dict_keys);
  // An entry is a key and a value. It begins with a hash unless all keys are strings.
  const uint64_t hash_bytes = memory_.get<uint8_t>(keys + py_keys_kind) == 0 ? 8 : 0;
  const uint64_t index_bytes = uint64_t{1} << memory_.get<uint8_t>(keys + py_keys_log2_index_bytes) % 32;
  uint64_t entry = keys + py_keys_indices + index_bytes + hash_bytes;
  for (uint64_t left = std::min(memory_.get(keys + py_keys_count), max_table_entries); left != 0; --left) {
    const uint64_t name = memory_.get(entry);
    if (memory_.get(name + PY_OBJECT_LENGTH) == key.size() && text(name) == key)
      return memory_.get(entry + 8);
    entry += hash_bytes + 16;
  }
  return 0;
}

uint64_t PythonObjects::module_variable(uint64_t module, std::string_view name) {
  return type_name(module) == "module" ? dict_item(memory_.get(module + py_module_dict), name) : 0;
}

std::vector<uint64_t> PythonObjects::referents(uint64_t set, size_t most) {
  std::vector<uint64_t> found;
  if (type_name(set) != "set") return found;
  const uint64_t table = memory_.get(set + py_set_table);
  const uint64_t last = std::min(memory_.get(set + py_set_mask), max_table_entries);
  for (uint64_t index = 0; index <= last && found.size() < most; ++index) {
    const uint64_t key = memory_.get(table + index * py_set_entry_bytes);
    if (key != 0 && type_name(key).starts_with("weakref"))
      found.push_back(memory_.get(key + py_weak_referent));
  }
  return found;
}

std::optional<PythonCode> PythonObjects::code(uint64_t object) {
  if (type_name(object) != "code") return std::nullopt;
  PythonCode code = {.file = text(memory_.get(object + PY_CODE_FILE)),
                     .first_line = memory_.get<uint32_t>(object + layout_.code_first_line)};
  const bool is_asyncio =
      code.file.ends_with("/asyncio/locks.py") || code.file.ends_with("/asyncio/queues.py");
  code.name = text(memory_.get(object + (is_asyncio ? py_code_qualified_name : uint64_t{PY_CODE_NAME})));
  const uint64_t lines = memory_.get(object + PY_CODE_LINES);
  code.line_table =
      memory_.bytes(lines + PY_BYTES_DATA,
                    std::min<uint64_t>(memory_.get(lines + PY_OBJECT_LENGTH), WEFT_PYTHON_LINES_BYTES));
  return code;
}

}  // namespace weft::capture
