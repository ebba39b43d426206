#pragma once

// Makes an EventType for each combination of a name, a purpose and a shape of fields that occurs.

#include <array>
#include <deque>
#include <vector>

#include <weft/schema.hpp>

#include "formats/imported/fields.hpp"
#include "formats/imported/text_map.hpp"

namespace weft::imported {

/// Who wrote an event. Only the kernel's events, and samples, have a meaning by their names.
enum class Author : uint8_t { program, kernel };

/// An event type, and how its values are stored. A span's event has its token or key before them.
struct StoredType {
  struct Slot {
    FieldKind kind;
    const Type* type;
  };
  EventType* type = nullptr;
  Author author = Author::program;
  std::vector<Slot> slots;
};

class Catalogue {
 public:
  static constexpr size_t max_names = 8192, max_types_with_fields = 20'000, max_name_bytes = 512;
  /// The number of the name that stands for those beyond `max_names`, and the field that has the real one.
  static constexpr uint32_t other_name = 0;
  static constexpr std::string_view real_name_field = "event";
  static constexpr uint32_t no_fields = 0;

  explicit Catalogue(std::deque<EventType>& types);

  uint32_t name(Author author, std::string_view text);
  /// For an event of that name. It is `no_fields` if there are too many shapes.
  uint32_t shape(uint32_t name, std::string_view bytes);
  /// Its index among stored_types(). Empty if there are too many types for another with fields.
  std::optional<uint32_t> type(uint32_t name, Purpose purpose, uint32_t shape);
  /// Whether the events of that name repeat others. So do a program's that have the name of the kernel's.
  bool is_copy(uint32_t name) const { return names_[name].is_copy; }
  void mark_as_copy(uint32_t name) { names_[name].is_copy = true; }

  std::vector<StoredType>& stored_types() { return stored_; }
  /// Call this once the known events have their meanings.
  void correct_meanings();

 private:
  struct Variant {
    Purpose purpose;
    uint32_t shape, type;
  };
  struct Name {
    std::string_view text;
    Author author = Author::program;
    bool is_copy = false;
    uint32_t latest_shape = no_fields;
    std::vector<Variant> variants;  ///< In order.
  };

  uint32_t find_or_add_name(Author author, std::string_view text);
  void add_type(const Name& name, Purpose purpose, std::string_view shape);

  std::deque<EventType>& types_;
  std::vector<StoredType> stored_;
  std::array<TextMap<uint32_t>, 2> name_numbers_;  ///< By Author.
  std::vector<Name> names_;
  std::array<uint32_t, 2048> recent_names_{};  ///< A cache in front of `name_numbers_`.
  TextMap<uint32_t> shape_numbers_;
  std::vector<std::string_view> shapes_{1};
  std::vector<TypePointer> field_types_;  ///< By FieldKind.
};

}  // namespace weft::imported
