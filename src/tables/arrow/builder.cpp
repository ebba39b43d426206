#include "tables/arrow/builder.hpp"

#include <utility>

#include "base/error.hpp"
#include "present/text/json.hpp"

namespace weft::tables {
namespace {

/// What an exported schema or array owns. The reader may have moved a child away, and then releases it
/// itself.
template <class Exported>
struct Exports {
  explicit Exports(size_t child_count) : children(child_count) {
    for (Exported& child : children) child_pointers.push_back(&child);
  }
  Exports(const Exports&) = delete;
  ~Exports() {
    for (Exported& child : children) {
      if (child.release != nullptr) child.release(&child);
    }
  }

  static void release(Exported* exported) {
    delete static_cast<Exports*>(exported->private_data);
    exported->release = nullptr;
  }

  std::vector<Exported> children;
  std::vector<Exported*> child_pointers;
  std::string name;
  ByteBuffer buffers[3];
  const void* buffer_pointers[3] = {};
};

ByteBuffer validity_bits(size_t length, const std::vector<uint32_t>& absent) {
  ByteBuffer bits;
  const size_t size = (length + 7) / 8;
  std::memset(bits.room(size), 0xff, size);
  for (const uint32_t place : absent) bits.data()[place / 8] &= ~(std::byte{1} << place % 8);
  return bits;
}

ByteBuffer packed_flags(std::string_view flags) {
  ByteBuffer bits;
  bits.append_zeroes((flags.size() + 7) / 8);
  for (size_t place = 0; place < flags.size(); ++place)
    bits.data()[place / 8] |= static_cast<std::byte>(flags[place]) << place % 8;
  return bits;
}

bool is_ascii(std::string_view text) {
  uint64_t all = 0;
  size_t done = 0;
  for (; done + sizeof all <= text.size(); done += sizeof all) all |= load<uint64_t>(&text[done]);
  for (; done < text.size(); ++done) all |= static_cast<uint8_t>(text[done]);
  return (all & 0x8080808080808080) == 0;
}

/// A byte that is not UTF-8 becomes \xNN, as it does in Python's columns.
void append_as_utf8(ByteBuffer& to, std::string_view text) {
  while (!text.empty()) {
    uint32_t code = 0;
    const size_t length = present::decode_utf8(text, code);
    const char escape[] = {'\\', 'x', "0123456789abcdef"[text[0] >> 4 & 0xf],
                           "0123456789abcdef"[text[0] & 0xf]};
    to.append(length != 0 ? text.substr(0, length) : std::string_view(escape, sizeof escape));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
}

}  // namespace

ArrowBuilder::ArrowBuilder(std::string_view name, Form form, const Type* type) {
  ByteBuffer valid;
  append_as_utf8(valid, name);
  name_ = valid.view();
  const auto set = [this](const char* format, Layout layout) {
    format_ = format;
    layout_ = layout;
  };
  if (form == Form::boolean) {
    set("b", Layout::bits);
  } else if (form == Form::integer || form == Form::natural || form == Form::real) {
    set(form == Form::integer ? "l" : form == Form::natural ? "L" : "g", Layout::words);
  } else if (form == Form::bytes) {
    set("z", Layout::bytes);
  } else if (form != Form::compound) {
    set("u", Layout::text);
  } else if (type->kind == Kind::array) {
    set("+l", Layout::list);
    children.emplace_back("item", form_of(*type->element), type->element.get());
  } else {
    for (const Member& member : type->members)
      children.emplace_back(member.name, form_of(*member.type), member.type.get());
  }
  start();
}

ArrowBuilder::ArrowBuilder(std::vector<ArrowBuilder> columns) : children(std::move(columns)) {}

void ArrowBuilder::start() {
  if (has_offsets()) end_item(0);
}

void ArrowBuilder::add_other(const Value& cell) {
  if (!cell.has_value()) return add_absent();
  switch (layout_) {
    case Layout::bits:
      return values_.put(cell.bits() != 0);
    case Layout::bytes:
      for (size_t index = 0; index < cell.size(); ++index)
        bytes_.put(static_cast<uint8_t>(cell[index].bits()));
      return end_item(bytes_.size());
    case Layout::list:
      for (size_t index = 0; index < cell.size(); ++index) children[0].add(cell[index]);
      return end_item(children[0].length());
    case Layout::structure:
      for (size_t index = 0; index < children.size(); ++index) children[index].add(cell[index]);
      return;
    default: {
      // A column of mixed types holds strings as they are, and anything else as JSON.
      Value plain = cell;
      while (plain.kind() == Kind::variant) plain = plain.selected();
      if (!plain.has_value()) return add_absent();
      present::Output json;
      plain.kind() == Kind::string ? json.put(plain.text()) : present::put_json_value(json, plain);
      bytes_.append(json.view());
      end_item(bytes_.size());
    }
  }
}

void ArrowBuilder::add_absent() {
  absent_.push_back(static_cast<uint32_t>(length_));
  if (layout_ == Layout::words) {
    values_.put(uint64_t{0});
  } else if (layout_ == Layout::bits) {
    values_.put(false);
  } else if (layout_ == Layout::structure) {
    for (ArrowBuilder& child : children) child.add({});
  } else {
    end_item(layout_ == Layout::list ? children[0].length() : bytes_.size());
  }
}

size_t ArrowBuilder::byte_count() const {
  size_t count = values_.size() + bytes_.size();
  for (const ArrowBuilder& child : children) count += child.byte_count();
  return count;
}

void ArrowBuilder::describe(ArrowSchema& schema) const {
  auto owned = std::make_unique<Exports<ArrowSchema>>(children.size());
  owned->name = name_;
  for (size_t index = 0; index < children.size(); ++index) children[index].describe(owned->children[index]);
  schema = {.format = format_,
            .name = owned->name.c_str(),
            .flags = ARROW_FLAG_NULLABLE,
            .n_children = std::ssize(children),
            .children = owned->child_pointers.data(),
            .release = Exports<ArrowSchema>::release};
  schema.private_data = owned.release();
}

void ArrowBuilder::mend_text() {
  ByteBuffer valid;
  size_t begin = 0;
  for (size_t index = 1; index <= length_; ++index) {
    std::byte* const offset = values_.data() + index * sizeof(int32_t);
    const size_t end = load<uint32_t>(offset);
    append_as_utf8(valid, bytes_.view().substr(begin, end - begin));
    store(offset, static_cast<int32_t>(valid.size()));
    begin = end;
  }
  bytes_ = std::move(valid);
}

void ArrowBuilder::finish(ArrowArray& array) {
  // Mending can make text four times as long.
  if (std::max(bytes_.size(), length_) > INT32_MAX / 4)
    throw Error(EOVERFLOW, "a column's values are too large for Arrow", {}, "leave out the column " + name_);
  if (layout_ == Layout::text && !is_ascii(bytes_.view())) mend_text();
  auto owned = std::make_unique<Exports<ArrowArray>>(children.size());
  for (size_t index = 0; index < children.size(); ++index) children[index].finish(owned->children[index]);
  const size_t value_bytes = values_.size(), other_bytes = bytes_.size();
  if (!absent_.empty()) owned->buffers[0] = validity_bits(length_, absent_);
  owned->buffers[1] = layout_ == Layout::bits ? packed_flags(values_.view()) : std::move(values_);
  owned->buffers[2] = std::move(bytes_);
  owned->buffer_pointers[0] = owned->buffers[0].data();
  for (const size_t index : {1, 2}) {
    // Only the first may be null, even if the others are empty.
    if (owned->buffers[index].data() == nullptr) owned->buffers[index].room(0);
    owned->buffer_pointers[index] = owned->buffers[index].data();
  }
  array = {.length = static_cast<int64_t>(std::exchange(length_, 0)),
           .null_count = std::ssize(absent_),
           .n_buffers = layout_ == Layout::structure                          ? 1
                        : layout_ == Layout::text || layout_ == Layout::bytes ? 3
                                                                              : 2,
           .n_children = std::ssize(children),
           .buffers = owned->buffer_pointers,
           .children = owned->child_pointers.data(),
           .release = Exports<ArrowArray>::release};
  array.private_data = owned.release();
  absent_.clear();
  // The next batch is likely to be of the same size.
  (values_ = {}).room(value_bytes);
  (bytes_ = {}).room(other_bytes);
  start();
}

}  // namespace weft::tables
