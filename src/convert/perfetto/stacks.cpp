#include "convert/perfetto/stacks.hpp"

namespace weft::convert::perfetto {
namespace {

constexpr size_t max_remembered_stacks = 1 << 16;

}  // namespace

uint64_t Stacks::intern(const Event& event) {
  raw_.assign(event);
  if (raw_.empty()) return 0;
  if (!table_ || ids_.size() > max_remembered_stacks) {
    table_.emplace(symbolizer_);
    ids_ = {0};
    sequence_.forget(InternedData::callstacks);
    sequence_.forget(InternedData::frames);
  }
  const StackId known = table_->add(&raw_);
  if (known < ids_.size()) return ids_[known];

  ByteBuffer fields;
  for (const Stack& stack : {symbolizer_.user_stack(event), symbolizer_.kernel_stack(event)}) {
    if (stack.is_cut) Message(fields).add_number(Callstack::frame_ids, intern({.symbol = "[cut short]"}));
    for (size_t index = stack.frames.size(); index-- > 0;)
      Message(fields).add_number(Callstack::frame_ids, intern(stack.frames[index]));
  }
  return ids_.emplace_back(sequence_.intern_message(InternedData::callstacks, fields.view()));
}

uint64_t Stacks::intern(const weft::Frame& frame) {
  // Perfetto puts a slash before each part of a path.
  std::string_view path = frame.module_path.empty() ? frame.module : frame.module_path;
  if (path.starts_with('/')) path.remove_prefix(1);
  ByteBuffer mapping;
  Message(mapping).add_number(Mapping::path_string_ids, sequence_.intern(InternedData::mapping_paths,
                                                                         path.empty() ? "[unknown]" : path));

  ByteBuffer fields;
  Message message(fields);
  message.add_number(Frame::function_name_id, sequence_.intern(InternedData::function_names, frame.symbol));
  message.add_number(Frame::mapping_id, sequence_.intern_message(InternedData::mappings, mapping.view()));
  message.add_number(Frame::rel_pc, frame.module_address != 0 ? frame.module_address : frame.address);
  if (frame.line != 0) {
    message.add_number(Frame::source_path_iid, sequence_.intern(InternedData::source_paths, frame.file));
    message.add_number(Frame::line_number, frame.line);
  }
  return sequence_.intern_message(InternedData::frames, fields.view());
}

}  // namespace weft::convert::perfetto
