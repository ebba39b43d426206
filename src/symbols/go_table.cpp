// The table's parts, at offsets that its header gives:
//
//   names      Strings that end in NUL.
//   units      For each compilation unit, the offsets of its files' names.
//   files      Strings that end in NUL.
//   values     Runs of instructions, each as the change in a value and a length, both of variable size.
//   functions  For each, its offset from the first instruction and that of its record. Then the records.
//
// The addresses of the code and of the trees of inlined calls are in the runtime's `moduledata`.

#include "symbols/go_table.hpp"

#include <elf.h>

#include <algorithm>
#include <ranges>

#include "base/bytes.hpp"
#include "unwind/cursor.hpp"

namespace weft::symbols {
namespace {

constexpr uint32_t go_1_18_magic = 0xfffffff0, go_1_20_magic = 0xfffffff1;

/// Offsets in the header.
enum GoHeader : uint8_t {
  instruction_bytes_field = 6,
  pointer_bytes_field = 7,
  count_field = 8,
  names_field = 32,
  units_field = 40,
  files_field = 48,
  values_field = 56,
  functions_field = 64,
};

/// Offsets in a function's record. Its last four bytes have the flags and the number of its data. After it
/// come the offsets of its other runs of values, and then those of its data.
enum GoRecord : uint8_t {
  name_field = 4,
  frame_runs_field = 16,
  file_runs_field = 20,
  line_runs_field = 24,
  run_count_field = 28,
  unit_field = 32,
};
constexpr size_t record_bytes(bool has_start_lines) { return has_start_lines ? 44 : 40; }
constexpr uint32_t inlining_runs = 2, inlining_data = 3;

/// Words of `moduledata`. Later versions have more members before the address of the functions' data.
enum GoModule : uint8_t {
  names_word = 1,
  functions_word = 13,
  functions_size_word = 14,
  text_word = 22,
  first_data_word = 38,
  last_data_word = 48,
};

std::string_view rest_of(std::string_view bytes, uint64_t offset) {
  return bytes.substr(std::min<uint64_t>(offset, bytes.size()));
}

/// 0 beyond the end.
template <class Integer>
Integer integer_at(std::string_view bytes, uint64_t offset) {
  bytes = rest_of(bytes, offset);
  return bytes.size() < sizeof(Integer) ? 0 : load<Integer>(bytes.data());
}

std::string_view string_at(std::string_view bytes, uint64_t offset) {
  bytes = rest_of(bytes, offset);
  return bytes.substr(0, bytes.find('\0'));
}

bool is_go_header(std::string_view bytes) {
  const auto magic = integer_at<uint32_t>(bytes, 0);
  return (magic == go_1_18_magic || magic == go_1_20_magic) &&
         integer_at<uint8_t>(bytes, pointer_bytes_field) == sizeof(uint64_t);
}

/// Some linkers give the table no section, and `moduledata` has no symbol once stripped. But that starts with
/// the addresses of the table and of its names. Empty if there is none.
std::vector<uint64_t> find_go_module(const ElfFile& file) {
  for (const ElfFile::Segment& segment : file.segments() | std::views::reverse) {
    if (segment.type != PT_LOAD || (segment.flags & PF_W) == 0) continue;
    const std::vector<uint64_t> words = relocated_words(file, segment);
    for (size_t index = 0; index + last_data_word < words.size(); ++index) {
      constexpr uint64_t most_header_bytes = 256;
      const uint64_t names_offset = words[index + names_word] - words[index];
      if (names_offset <= functions_field || names_offset > most_header_bytes) continue;
      const std::string_view table = file.bytes_at(words[index]);
      if (is_go_header(table) && integer_at<uint64_t>(table, names_field) == names_offset)
        return {&words[index], &words[index + last_data_word] + 1};
    }
  }
  return {};
}

}  // namespace

bool has_go_code(const ElfFile& file) {
  return file.section(".go.buildinfo") || file.section(".gopclntab") ||
         std::ranges::count(file.notes(), "Go", &ElfFile::Note::owner) != 0;
}

std::vector<uint64_t> relocated_words(const ElfFile& file, const ElfFile::Segment& segment) {
  const uint64_t begin = (segment.address + 7) & ~uint64_t{7};
  const std::string_view bytes = file.bytes_at(begin);
  std::vector<uint64_t> words(bytes.size() / sizeof(uint64_t));
  if (!words.empty()) std::memcpy(words.data(), bytes.data(), words.size() * sizeof(uint64_t));
  std::string_view rest = file.section(".rela.dyn").value_or(ElfFile::Section{}).bytes;
  for (; rest.size() >= sizeof(Elf64_Rela); rest.remove_prefix(sizeof(Elf64_Rela))) {
    const auto relocation = load<Elf64_Rela>(rest.data());
    const uint64_t index = (relocation.r_offset - begin) / sizeof(uint64_t);
    if (ELF64_R_SYM(relocation.r_info) == 0 && index < words.size()) words[index] = relocation.r_addend;
  }
  return words;
}

GoTable::GoTable(std::string_view bytes, uint64_t text_address)
    : bytes_(bytes),
      text_address_(text_address),
      has_start_lines_(integer_at<uint32_t>(bytes, 0) == go_1_20_magic) {
  const auto part = [&](GoHeader field) { return rest_of(bytes, integer_at<uint64_t>(bytes, field)); };
  units_ = part(units_field);
  names_ = part(names_field).substr(0, part(names_field).size() - units_.size());
  files_ = part(files_field);
  values_ = part(values_field);
  functions_ = part(functions_field);
  count_ = std::min<uint64_t>(integer_at<uint64_t>(bytes, count_field), functions_.size() / 8);
}

std::optional<GoTable> GoTable::find(const ElfFile& file) {
  if (file.address_bytes() != sizeof(uint64_t) || !has_go_code(file)) return std::nullopt;
  const std::vector<uint64_t> module = find_go_module(file);
  if (module.empty()) return std::nullopt;
  const uint64_t size = module[functions_word] + module[functions_size_word] - module[0];
  GoTable table(file.bytes_at(module[0]).substr(0, size), module[text_word]);
  for (size_t word = first_data_word + (table.has_start_lines_ ? 2 : 0); word < module.size(); ++word) {
    table.function_data_ = file.bytes_at(module[word]);
    if (table.has_sound_inlined_calls()) return table;
  }
  table.function_data_ = {};
  return table;
}

GoTable GoTable::copy_into(std::string& storage) const { return {storage = bytes_, text_address_}; }

GoTable::Function GoTable::operator[](size_t index) const {
  const std::string_view record = rest_of(functions_, integer_at<uint32_t>(functions_, index * 8 + 4));
  const auto flags = integer_at<uint8_t>(record, record_bytes(has_start_lines_) - 3);
  return {.address = text_address_ + integer_at<uint32_t>(functions_, index * 8),
          .name = string_at(names_, integer_at<uint32_t>(record, name_field)),
          .is_outermost = (flags & 1) != 0,
          .sets_stack_pointer = (flags & 2) != 0,
          .record = record};
}

std::optional<GoTable::Function> GoTable::function_at(uint64_t address) const {
  // The entry after the last function's has the end of the code.
  size_t low = 0;
  for (size_t high = count_ + 1; low < high;) {
    const size_t middle = low + (high - low) / 2;
    if (text_address_ + integer_at<uint32_t>(functions_, middle * 8) <= address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low == 0 || low > count_ ? std::nullopt : std::optional((*this)[low - 1]);
}

template <class Visit>
void GoTable::for_each_run(const Function& function, uint32_t offset, Visit visit) const {
  if (offset == 0) return;
  unwind::Cursor cursor({reinterpret_cast<const uint8_t*>(values_.data()), 0, values_.size()}, offset);
  const auto instruction_bytes = integer_at<uint8_t>(bytes_, instruction_bytes_field);
  uint32_t value = UINT32_MAX;
  for (uint64_t end = function.address;;) {
    // The lowest bit is the sign.
    const auto change = static_cast<uint32_t>(cursor.read_unsigned());
    if (change == 0 && end != function.address) return;
    value += (change & 1) != 0 ? ~(change >> 1) : change >> 1;
    end += cursor.read_unsigned() * instruction_bytes;
    if (!cursor.is_valid() || !visit(static_cast<int32_t>(value), end)) return;
  }
}

int32_t GoTable::value_at(const Function& function, uint32_t offset, uint64_t address) const {
  int32_t found = -1;
  for_each_run(function, offset, [&](int32_t value, uint64_t end) {
    if (address < end) found = value;
    return address >= end;
  });
  return found;
}

uint64_t GoTable::size_of(const Function& function) const {
  uint64_t size = 0;
  for_each_run(function, integer_at<uint32_t>(function.record, frame_runs_field), [&](int32_t, uint64_t end) {
    size = end - function.address;
    return true;
  });
  return size <= UINT32_MAX ? size : 0;
}

std::optional<uint32_t> GoTable::frame_bytes_at(const Function& function, uint64_t address) const {
  const int32_t bytes = value_at(function, integer_at<uint32_t>(function.record, frame_runs_field), address);
  return bytes < 0 ? std::nullopt : std::optional<uint32_t>(bytes);
}

/// Of the runs that give each instruction's index in the tree of inlined calls.
uint32_t GoTable::inlining_offset(const Function& function) const {
  if (integer_at<uint32_t>(function.record, run_count_field) <= inlining_runs) return 0;
  return integer_at<uint32_t>(function.record, record_bytes(has_start_lines_) + size_t{inlining_runs} * 4);
}

std::optional<GoTable::InlinedCall> GoTable::inlined_call(const Function& function, int32_t index) const {
  const size_t fixed_bytes = record_bytes(has_start_lines_);
  if (integer_at<uint8_t>(function.record, fixed_bytes - 1) <= inlining_data) return std::nullopt;
  const uint64_t slot = uint64_t{integer_at<uint32_t>(function.record, run_count_field)} + inlining_data;
  const uint64_t tree = integer_at<uint32_t>(function.record, fixed_bytes + slot * 4);
  // Each call has its function's name, and then the offset of the instruction.
  const uint64_t place = tree + (has_start_lines_ ? uint64_t{16} * index + 4 : uint64_t{20} * index + 12);
  const auto name = integer_at<uint32_t>(function_data_, place);
  if (place + 8 > function_data_.size() || name >= names_.size() || (name != 0 && names_[name - 1] != '\0'))
    return std::nullopt;
  return InlinedCall{string_at(names_, name),
                     function.address + integer_at<uint32_t>(function_data_, place + 4)};
}

/// Whether function_data_ is what it should be, as the first functions that have inlined calls show. Each
/// call's instruction belongs to the caller, which comes earlier in the tree.
bool GoTable::has_sound_inlined_calls() const {
  constexpr size_t enough = 32;
  size_t sound_count = 0;
  bool has_offsets = false;
  for (size_t index = 0; index < count_ && sound_count < enough; ++index) {
    const Function function = (*this)[index];
    bool is_sound = true;
    for_each_run(function, inlining_offset(function), [&](int32_t value, uint64_t) {
      if (value < 0) return true;
      const std::optional<InlinedCall> call = inlined_call(function, value);
      is_sound = call && call->call_address - function.address < size_of(function) &&
                 value_at(function, inlining_offset(function), call->call_address) < value;
      has_offsets |= is_sound && call->call_address != function.address;
      ++sound_count;
      return false;
    });
    if (!is_sound) return false;
  }
  return has_offsets;
}

std::vector<SourceFrame> GoTable::source_at(uint64_t address) const {
  const std::optional<Function> function = function_at(address);
  if (!function) return {};
  const auto field = [&](GoRecord offset) { return integer_at<uint32_t>(function->record, offset); };
  std::vector<SourceFrame> frames;
  for (int32_t inner_index = INT32_MAX;;) {
    const int32_t file = value_at(*function, field(file_runs_field), address);
    const int32_t line = value_at(*function, field(line_runs_field), address);
    const int32_t index = value_at(*function, inlining_offset(*function), address);
    const std::optional<InlinedCall> call = index >= 0 ? inlined_call(*function, index) : std::nullopt;
    if (file < 0 || line < 0 || index >= inner_index || (index >= 0 && !call)) return {};
    const auto file_offset = integer_at<uint32_t>(units_, (uint64_t{field(unit_field)} + file) * 4);
    frames.push_back({std::string(call ? call->name : function->name),
                      std::string(string_at(files_, file_offset)), static_cast<uint32_t>(line)});
    if (!call) return frames;
    address = call->call_address;
    inner_index = index;
  }
}

std::vector<InlinedCopy> GoTable::inlined_copies(
    const std::function<bool(std::string_view)>& is_wanted) const {
  std::vector<InlinedCopy> copies;
  for (size_t index = 0; index < count_; ++index) {
    const Function function = (*this)[index];
    // Every call that has an inner one has an instruction of its own too.
    for_each_run(function, inlining_offset(function), [&](int32_t value, uint64_t) {
      const std::optional<InlinedCall> call = value >= 0 ? inlined_call(function, value) : std::nullopt;
      if (call && is_wanted(call->name))
        copies.push_back({function.address, {.symbol = call->name, .is_external = true}});
      return true;
    });
  }
  return copies;
}

}  // namespace weft::symbols
