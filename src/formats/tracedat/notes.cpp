#include "formats/tracedat/notes.hpp"

#include "formats/tracedat/limits.hpp"
#include "model/encoding.hpp"

namespace weft::tracedat {
namespace {

constexpr std::string_view magic = "weft notes 1";
constexpr unsigned max_nesting = 100;

// visit() below describes the layout once, and drives either of these two classes. Every number has 64 bits,
// and text and lists follow their sizes.

class Encoder {
 public:
  void number(auto value) { bytes.put(static_cast<uint64_t>(value)); }
  void text(std::string_view value) { bytes.put_sized<uint64_t>(value); }
  void maybe(const auto& value) {
    number(value.has_value());
    number(value.value_or(0));
  }
  void list(const auto& items, const auto& visit_item) {
    number(items.size());
    for (const auto& item : items) visit_item(item);
  }
  void type(const TypePointer& pointer);

  ByteBuffer bytes;
};

class Decoder {
 public:
  explicit Decoder(Cursor& cursor) : cursor_(cursor) {}

  template <class Number>
  void number(Number& value) {
    value = static_cast<Number>(cursor_.u64());
  }
  void text(std::string& value) { value = cursor_.bytes(cursor_.u64()); }
  void maybe(auto& value) {
    const bool is_present = cursor_.u64() != 0;
    number(value.emplace());
    if (!is_present) value.reset();
  }
  void list(auto& items, const auto& visit_item) {
    for (uint64_t count = cursor_.u64(); count > 0; --count) visit_item(items.emplace_back());
  }
  template <class Key, class Item>
  void list(std::map<Key, Item>& items, const auto& visit_item) {
    for (uint64_t count = cursor_.u64(); count > 0; --count) {
      std::pair<Key, Item> item;
      visit_item(item);
      items.insert(std::move(item));
    }
  }
  void type(TypePointer& pointer);

 private:
  Cursor& cursor_;
  unsigned depth_ = 0;
};

void visit_type(auto& coder, auto& type) {
  coder.number(type.kind);
  coder.number(type.bits);
  coder.number(type.base);
  coder.number(type.is_bit_map);
  coder.number(type.is_optional);
  coder.maybe(type.length);
  if (type.kind == Kind::array) coder.type(type.element);
  coder.list(type.members, [&](auto& member) {
    coder.text(member.name);
    coder.type(member.type);
  });
  coder.list(type.labels, [&](auto& label) {
    coder.text(label.name);
    coder.number(label.low);
    coder.number(label.high);
  });
}

void Encoder::type(const TypePointer& pointer) {
  Type stored = *pointer;
  if (model::is_number(stored)) stored.bits = static_cast<uint8_t>(8 * model::encoded_bytes(stored));
  visit_type(*this, stored);
}

void Decoder::type(TypePointer& pointer) {
  if (++depth_ > max_nesting) cursor_.fail("has types that are nested too deep");
  Type read;
  visit_type(*this, read);
  --depth_;
  const bool is_base = read.base == 2 || read.base == 8 || read.base == 10 || read.base == 16;
  const bool has_size =
      !model::is_number(read) || (read.bits <= 64 && read.bits == 8 * model::encoded_bytes(read));
  if (read.kind == Kind::none || read.kind > Kind::variant || !is_base || !has_size ||
      (read.length && read.kind != Kind::array)) {
    cursor_.fail("has a type that makes no sense");
  }
  pointer = std::make_shared<Type>(std::move(read));
}

void visit_event(auto& coder, auto& event) {
  coder.number(event.id);
  coder.text(event.name);
  coder.number(event.purpose);
  for (auto* flag : {&event.is_kernel, &event.is_hidden, &event.has_time, &event.has_cpu, &event.has_thread})
    coder.number(*flag);
  coder.list(event.fields, [&](auto& field) {
    coder.text(field.stored_name);
    coder.text(field.name);
    coder.number(field.is_context);
    coder.number(field.is_encoded);
    coder.type(field.type);
  });
}

void visit(auto& coder, auto& notes) {
  const auto visit_texts = [&](auto& pair) {
    coder.text(pair.first);
    coder.text(pair.second);
  };
  coder.text(notes.clock.base);
  coder.text(notes.clock.identity);
  coder.list(notes.environment, visit_texts);
  coder.list(notes.side_files, visit_texts);
  coder.list(notes.events, [&](auto& event) { visit_event(coder, event); });
  coder.list(notes.threads, [&](auto& thread) {
    coder.number(thread.first);
    coder.list(thread.second, [&](auto& change) {
      coder.number(change.since_ns);
      coder.maybe(change.pid);
      coder.text(change.name);
    });
  });
}

}  // namespace

std::string encode_notes(const Notes& notes) {
  Encoder encoder;
  encoder.bytes.append(magic);
  visit(encoder, notes);
  return std::string(encoder.bytes.view());
}

std::optional<Notes> read_notes(Cursor& cursor) {
  if (cursor.left() < magic.size() || cursor.bytes(magic.size()) != magic) return {};
  if (cursor.left() > max_part_bytes) cursor.fail("is too large");
  Notes notes;
  Decoder decoder(cursor);
  visit(decoder, notes);
  return notes;
}

}  // namespace weft::tracedat
