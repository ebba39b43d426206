#include "capture/python/code_table.hpp"

#include <bpf/bpf.h>

#include "model/python_frames.hpp"

namespace weft::capture {

PythonCodeTable::PythonCodeTable(const BpfPrograms& programs, Output& output)
    : sent_map_(programs.map("python_sent")),
      ring_(programs.map("python_code_ring"), [this](std::span<const std::byte> record) { add(record); }),
      log_(output.frame_log()) {}

void PythonCodeTable::refresh() {
  ring_.read(WEFT_PYTHON_SENT_SLOTS);
  if (entries_.size() < WEFT_PYTHON_SENT_SLOTS) return;
  const uint32_t only = 0;
  ::bpf_map_update_elem(sent_map_, &only, std::vector<uint64_t>(WEFT_PYTHON_SENT_SLOTS).data(), BPF_ANY);
  older_ = std::exchange(entries_, {});
}

void PythonCodeTable::add(std::span<const std::byte> record) {
  std::optional<PythonCode> code = PythonCode::parse(record);
  if (!code) return;
  // One that could be read only in part is sent again.
  const auto size_of = [](const PythonCode& each) {
    return each.name.size() + each.file.size() + each.line_table.size();
  };
  Entry& entry = entries_[code->id];
  if (size_of(*code) > size_of(entry.code)) entry = {std::move(*code)};
}

uint64_t PythonCodeTable::number_of(const python_frame& frame) {
  auto found = entries_.find(frame.value);
  if (found == entries_.end()) {
    found = older_.find(frame.value);
    if (found == older_.end()) return number_of("");
  }
  const PythonCode& code = found->second.code;
  const auto [place, is_new] = found->second.numbers.try_emplace(frame.offset);
  if (is_new)
    place->second = log_.add({model::python_module, code.name, code.file, code.line_at(frame.offset)});
  return place->second;
}

uint64_t PythonCodeTable::number_of(std::string_view mark) { return log_.add({model::python_module, mark}); }

}  // namespace weft::capture
