#include "capture/jit/v8_functions.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "capture/kernel_clock.hpp"

namespace weft::capture {
namespace {

constexpr std::string_view node_module = "[node]";

/// Objects that move leave entries behind, so a cache is emptied now and then.
template <class Cache>
typename Cache::mapped_type& cache_entry(Cache& cache, uint64_t address, size_t max_entries) {
  if (cache.size() >= max_entries && !cache.contains(address)) cache.clear();
  return cache[address];
}

}  // namespace

uint64_t JavaScriptFunctions::shared_of(uint64_t closure) {
  const uint64_t shared = heap_.field(closure, layout_.function_shared);
  return heap_.type_of(shared) == layout_.type.shared ? shared : 0;
}

uint64_t JavaScriptFunctions::shared_of_code(uint64_t code) {
  const uint64_t data = heap_.field(code, layout_.code_data);
  if (heap_.unwrap(data, layout_.type.bytecode) == data) return 0;
  return heap_.unwrap(heap_.element(data, layout_.deopt_shared_index), layout_.type.shared);
}

uint64_t JavaScriptFunctions::bytecode_of_code(uint64_t code) {
  const uint64_t data = heap_.field(code, layout_.code_data);
  return heap_.type_of(data) == layout_.type.bytecode ? data : 0;
}

bool JavaScriptFunctions::has_bytecode(uint64_t shared, uint64_t bytecode) {
  if (heap_.type_of(shared) != layout_.type.shared) return false;
  uint64_t data = heap_.field(shared, layout_.shared_data);
  if (data == bytecode) return true;
  // Baseline code takes the bytecode's place, and so does a record of it if a profiler has asked for that.
  if (heap_.type_of(data) == layout_.type.code) data = heap_.field(data, layout_.code_data);
  return heap_.unwrap(data, layout_.type.bytecode) == bytecode;
}

/// Bytecode does not point to its function, but a script has a list of its functions.
uint64_t JavaScriptFunctions::search_scripts(uint64_t bytecode) {
  constexpr uint64_t script_bytes = 128, max_functions = 1 << 20;
  for (const auto& [script, known] : scripts_) {
    for (uint64_t offset = 8; offset < script_bytes && heap_.type_of(script) == layout_.type.script;
         offset += 8) {
      const uint64_t list = heap_.field(script, offset);
      if (heap_.type_of(list) != layout_.type.weak_array) continue;
      for (uint64_t index = std::min(heap_.length_of(list), max_functions); index-- != 0;) {
        if (const uint64_t shared = heap_.element(list, index); has_bytecode(shared, bytecode)) return shared;
      }
    }
  }
  return 0;
}

uint64_t JavaScriptFunctions::shared_of_bytecode(uint64_t bytecode, uint64_t guess) {
  constexpr size_t max_bytecodes = 65'536;
  uint64_t& known = cache_entry(shared_by_bytecode_, bytecode, max_bytecodes);
  if (has_bytecode(guess, bytecode)) return known = guess;
  if (has_bytecode(known, bytecode)) return known;
  // Searches take at most a twentieth of the recorder's time, after a first 50 ms.
  constexpr uint64_t time_share = 20, credit_ns = 1'000'000'000;
  const uint64_t now_ns = kernel_clock_ns(), cpu_ns = thread_cpu_ns();
  if (now_ns + credit_ns < next_search_ns_) return 0;
  known = search_scripts(bytecode);
  next_search_ns_ = std::max(next_search_ns_, now_ns) + time_share * (thread_cpu_ns() - cpu_ns);
  return known;
}

uint32_t JavaScriptFunctions::Script::line_of(int64_t position) const {
  const auto end = std::ranges::lower_bound(line_ends, position);
  if (position < 0 || end == line_ends.end()) return 0;
  return static_cast<uint32_t>(std::max<int64_t>(end - line_ends.begin() + first_line, 0));
}

const JavaScriptFunctions::Script& JavaScriptFunctions::script_at(uint64_t script) {
  constexpr size_t max_scripts = 4096, max_characters = size_t{32} << 20;
  const uint64_t name = heap_.field(script, layout_.script_name),
                 source = heap_.field(script, layout_.script_source);
  Script& known = cache_entry(scripts_, script, max_scripts);
  if (known.identity == Identity{name, source}) return known;
  const std::string url = heap_.text_of(name);
  std::string_view file = url;
  // A URL can hold the script's whole text, or a secret in its query.
  if (file.starts_with("data:")) file = "data:";
  if (file.find("://") != std::string_view::npos) file = file.substr(0, file.find_first_of("?#"));
  take_prefix(file, "file://");
  known = {{name, source},
           std::string(file),
           V8Heap::integer_of(heap_.field(script, layout_.script_name + 8)) + 1};
  const std::u16string text = heap_.characters_of(source, max_characters);
  for (uint32_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\n' || (text[at] == '\r' && text[at + 1] != '\n') || text[at] == 0x2028 ||
        text[at] == 0x2029)
      known.line_ends.push_back(at);
  }
  if (!text.empty()) known.line_ends.push_back(static_cast<uint32_t>(text.size()));
  return known;
}

/// A function's ScopeInfo has its flags, two counts, the names and details of its variables, its own name
/// with a slot, and the name that V8 has inferred for it. Its position is before or after the variables and
/// names.
void JavaScriptFunctions::read_name(uint64_t scope, Function& function) {
  // From this many, the variables' names are in one table.
  constexpr uint32_t many_variables = 75;
  const auto slot = [&](uint64_t index) { return heap_.field(scope, 8 + index * 8); };
  const auto variables = static_cast<uint32_t>(V8Heap::integer_of(slot(2)));
  const uint64_t names = (layout_.has_early_position ? 5 : 3) + uint64_t{variables} +
                         (variables < many_variables ? variables : 1);
  function.name = heap_.text_of(slot(names));
  // A script's or a module's own scope has no inferred name.
  const bool has_inferred_name = V8Heap::is_object(slot(names + 2));
  if (function.name.empty() && has_inferred_name) function.name = heap_.text_of(slot(names + 2));
  const uint64_t position = slot(layout_.has_early_position ? 3 : names + (has_inferred_name ? 3 : 2));
  function.position = V8Heap::is_integer(position) ? V8Heap::integer_of(position) : -1;
}

void JavaScriptFunctions::add(uint64_t shared, int64_t position, std::vector<uint64_t>& frames) {
  constexpr size_t max_functions = 65'536;
  const Identity identity = {heap_.field(shared, layout_.shared_name),
                             heap_.field(shared, layout_.shared_script)};
  Function& function = cache_entry(functions_, shared, max_functions);
  if (function.identity != identity) {
    if (heap_.type_of(identity[0]) != layout_.type.scope_info) return add_unknown(frames);
    function = {identity};
    read_name(identity[0], function);
  }
  if (position < 0) position = function.position;
  const auto [place, is_new] = function.numbers.try_emplace(position);
  if (is_new) {
    const Script& script = script_at(heap_.unwrap(identity[1], layout_.type.script));
    SourceFrame frame = {function.name, node_module, script.file, script.line_of(position)};
    // Functions are told apart by their names.
    if (frame.symbol.empty()) {
      frame.symbol = fmt::format("anonymous@{}:{}", script.file.substr(script.file.rfind('/') + 1),
                                 script.line_of(function.position));
    }
    place->second = numbering_(frame);
  }
  frames.push_back(place->second);
}

void JavaScriptFunctions::add_unknown(std::vector<uint64_t>& frames) {
  frames.push_back(numbering_({"[unknown]", node_module}));
}

template <class Read>
const V8Table& JavaScriptFunctions::table_at(uint64_t array, uint64_t code, Read read) {
  constexpr size_t max_tables = 8192;
  KnownTable& known = cache_entry(tables_, array, max_tables);
  if (const Identity identity = {code, heap_.length_of(array)}; known.identity != identity)
    known = {identity, read(heap_.bytes_of(array))};
  return known.table;
}

uint64_t JavaScriptFunctions::position_in(uint64_t array, uint64_t code, int64_t offset) {
  const auto read = [&](std::string_view bytes) { return read_positions(bytes, layout_.has_position_flags); };
  return value_in_force(table_at(array, code, read), offset);
}

int64_t JavaScriptFunctions::offset_in_bytecode(const V8Code& code, int64_t offset) {
  const auto read = [&](std::string_view bytes) {
    return read_baseline_offsets(bytes, heap_.bytes_of(code.bytecode, layout_.bytecode_header),
                                 layout_.bytecode_sizes);
  };
  const V8Table& table = table_at(heap_.field(code.object, layout_.code_positions), code.object, read);
  return static_cast<int64_t>(value_in_force(table, offset)) - 1;
}

uint64_t JavaScriptFunctions::position_of_call(const V8Code& code, int64_t return_offset,
                                               int64_t exits_offset) {
  const auto read = [&](std::string_view relocations) {
    V8Table exits = read_exit_positions(relocations), table;
    if (layout_.code_size != 0) {
      ProcessMemory& memory = heap_.memory();
      const uint64_t end = code.begin + memory.get<uint32_t>(code.object - 1 + layout_.code_size);
      const MaglevSafepoints safepoints(memory.bytes(end, MaglevSafepoints::header_bytes));
      table = safepoints.positions(memory.bytes(end + MaglevSafepoints::header_bytes, safepoints.bytes()),
                                   exits, exits_offset);
    }
    for (const auto& [offset, position] : exits) table.emplace_back(exits_offset + offset, position);
    return table;
  };
  const V8Table& table = table_at(code.relocations, code.object, read);
  const auto call = std::ranges::lower_bound(table, return_offset, {}, &V8Table::value_type::first);
  return call != table.end() && call->first == return_offset ? call->second : 0;
}

void JavaScriptFunctions::add_interpreted(uint64_t shared, uint64_t bytecode, int64_t offset,
                                          std::vector<uint64_t>& frames) {
  // V8 makes this table only when it needs it, as for a stack trace or to optimise the function.
  const uint64_t table = heap_.field(bytecode, layout_.bytecode_positions);
  add(shared, offset >= 0 ? script_position(position_in(table, bytecode, offset)) : -1, frames);
}

bool JavaScriptFunctions::add_optimised(const V8Code& code, int64_t offset, bool is_call,
                                        std::vector<uint64_t>& frames) {
  constexpr size_t max_inlined = 32, call_bytes = 16;
  const uint64_t data = heap_.field(code.object, layout_.code_data), outermost = code.shared;
  // A frame that has been deoptimised returns to an exit after the code, and Maglev's code has no positions.
  const uint64_t exits = heap_.element(data, layout_.deopt_inlinings_index + 1);
  const int64_t exits_offset = V8Heap::is_integer(exits) ? V8Heap::integer_of(exits) : 0;
  const bool has_exits = exits_offset > 0,
             is_in_exit = has_exits && offset + (is_call ? 1 : 0) >= exits_offset;
  uint64_t position =
      is_in_exit ? 0 : position_in(heap_.field(code.object, layout_.code_positions), code.object, offset);
  if (position == 0 && is_call && has_exits) position = position_of_call(code, offset + 1, exits_offset);
  const bool is_known = position != 0;
  // Each inlined call has its own position, and the index of the function that it calls.
  const std::string calls =
      inlined_call(position) >= 0 ? heap_.bytes_of(heap_.element(data, layout_.deopt_inlinings_index)) : "";
  for (size_t count = 0; count < max_inlined && inlined_call(position) >= 0; ++count) {
    const size_t at = inlined_call(position) * call_bytes;
    if (at + call_bytes > calls.size()) {
      add(outermost, -1, frames);
      return false;
    }
    const auto index = load<int32_t>(&calls[at + 8]);
    const uint64_t callee =
        index < 0 ? outermost : heap_.element(heap_.element(data, layout_.deopt_literals_index), index);
    // The language's own functions, such as Array.prototype.map, have no script.
    if (heap_.type_of(callee) == layout_.type.shared &&
        !heap_.is_string(heap_.field(callee, layout_.shared_name)))
      add(callee, script_position(position), frames);
    position = load<uint64_t>(&calls[at]);
  }
  add(outermost, script_position(position), frames);
  return is_known;
}

}  // namespace weft::capture
