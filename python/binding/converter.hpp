#pragma once

// Copies what a reader gives into Python's own objects, which can then outlive the reader.

#include "binding/interpreter.hpp"

#include <unordered_map>

#include "tables/event_columns.hpp"

namespace weft::python {

Object convert(const Value& value);
// These give the arguments of the classes in _records.py.
Object convert(const Loss& loss);
Object convert(const Warning& warning);
Object convert(const TraceInfo& info);
Object convert(const EventType& type);

class Converter {
 public:
  /// `frame_class` is a named tuple.
  Converter(const Reader& reader, SymbolOptions options, PyObject* frame_class);

  Object event(const Event& event);
  /// They must be from symbolizer().
  Object frames(std::span<const Frame> frames);
  Symbolizer& symbolizer() { return symbolizer_; }

 private:
  using Keys = std::vector<std::pair<Object, const Field*>>;
  struct Layout {
    Object name;
    Keys fields;
    Keys context;
  };
  /// A symbolizer's text stays where it is, so its address identifies it.
  struct FrameKey {
    uint64_t address;
    uint64_t module_address;
    const char* symbol;
    const char* module_path;
    uint32_t line;
    bool is_inlined;
    bool operator==(const FrameKey&) const = default;
  };
  struct FrameHash {
    size_t operator()(const FrameKey& key) const { return key.address; }
  };

  const Layout& layout_of(const EventType& type);
  Object context(const Event& event, const Layout& layout);
  Object frame(const Frame& frame);

  Symbolizer symbolizer_;
  Object frame_class_;
  std::vector<Layout> layouts_;
  std::unordered_map<FrameKey, Object, FrameHash> frames_;
  std::string message_;
};

}  // namespace weft::python
