#include "analysis/crashes/expression.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/text.hpp"

namespace weft::analysis::crashes {
namespace {

constexpr size_t max_searched_levels = 256;
constexpr int max_nested_indexes = 8;

/// In decimal, or in hexadecimal after "0x".
std::optional<uint64_t> parse_unsigned(std::string_view text) {
  const int base = take_prefix(text, "0x") || take_prefix(text, "0X") ? 16 : 10;
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

/// "next::calls" for "next()::calls", and "name" for "name[abi:cxx11]".
std::string name_as_typed(std::string_view name) {
  std::string typed;
  int depth = 0;
  for (const char letter : name) {
    depth += static_cast<int>(letter == '(' || letter == '[');
    if (depth == 0) typed += letter;
    depth -= static_cast<int>(letter == ')' || letter == ']');
  }
  return typed;
}

/// What a vector or a smart pointer of GCC's library points to. Each begins with that pointer.
std::optional<symbols::DataType> contents_of(const symbols::DataType& type) {
  const std::string_view name = type.structure_name();
  const bool is_holder = (name.starts_with("vector<") && !name.starts_with("vector<bool") &&
                          type.size() == 24 && type.member("_M_impl")) ||
                         (name.starts_with("unique_ptr<") && type.size() == 8 && type.member("_M_t")) ||
                         (name.starts_with("shared_ptr<") && type.member("_M_ptr"));
  return is_holder ? type.pointee_at(0) : std::nullopt;
}

class TargetFinder {
 public:
  TargetFinder(Searcher& searcher, Places& places, Point point, std::optional<Point> moment,
               std::string_view text)
      : searcher_(searcher), places_(places), point_(point), moment_(moment), text_(text), rest_(text) {}

  Target find() {
    size_t stars = 0;
    while (take("*")) ++stars;
    const std::string_view name = take_name();
    if (!find_local(name)) find_global(name);
    if (is_of_this_) enter_member("this", name);
    while (!(rest_ = trim(rest_)).empty()) {
      const std::string_view done = text_.substr(0, rest_.data() - text_.data());
      if (take("[")) {
        take_element(done);
      } else if (take("->") || take(".")) {
        enter_member(done, take_name());
      } else {
        refuse_syntax();
      }
    }
    while (stars-- > 0) {
      if (!go_through_pointer(text_)) refuse(fmt::format("'{}' is not a pointer", name));
    }
    return target_;
  }

 private:
  [[noreturn]] void refuse(const std::string& cause,
                           const std::string& next = "give its address instead") const {
    throw Error(ENOENT, fmt::format("cannot find '{}'", text_), cause, next);
  }
  [[noreturn]] void refuse_syntax() const {
    throw Error(EINVAL, fmt::format("'{}' is neither an address nor a variable", text_), {},
                "write an address as 0x4040a0, and a variable as count, shop::stock or table[3].next->name");
  }

  bool take(std::string_view sign) { return take_prefix(rest_ = trim(rest_), sign); }

  std::string_view take_name() {
    rest_ = trim(rest_);
    const std::string_view name = rest_.substr(0, rest_.find_first_of(".[]-*&+() \t"));
    if (name.empty() || (name[0] >= '0' && name[0] <= '9')) refuse_syntax();
    rest_.remove_prefix(name.size());
    return name;
  }

  void become(const symbols::DataType& type, uint64_t address) {
    type_ = type;
    target_ = {address, type.size() != 0 ? type.size() : 8};
  }

  /// "main::count" picks the function.
  bool find_local(std::string_view name) {
    using Where = symbols::Location::Kind;
    const replay::Code& code = searcher_.history.code();
    const std::vector<Level> levels = searcher_.history.levels_at(point_, max_searched_levels);
    // A library's variables must not hide the program's.
    for (size_t level = places_.own_level(point_); level < levels.size(); ++level) {
      const replay::Function& function = code.functions[code.functions[levels[level].function].whole];
      if (is_system_library(code.modules[function.module].path)) continue;
      const std::vector<symbols::Local>& locals =
          searcher_.names.locals_at(function.module, levels[level].instruction());
      auto local = std::find_if(locals.rbegin(), locals.rend(), [&](const symbols::Local& one) {
        return one.name == name ||
               fmt::format("{}::{}", function.name.substr(0, function.name.find('(')), one.name) == name;
      });
      for (const symbols::Local& one : locals) known_names_.emplace_back(one.name);
      if (local == locals.rend()) {
        local = std::find_if(locals.rbegin(), locals.rend(), [&](const symbols::Local& one) {
          const std::optional<symbols::DataType> object =
              one.name == "this" ? one.type.pointee() : std::nullopt;
          return object && object->member(name);
        });
        if (local == locals.rend()) continue;
        is_of_this_ = true;
      }
      const symbols::Location& location = local->location;
      const std::optional<uint64_t> base =
          location.kind == Where::address     ? code.modules[function.module].bias
          : location.kind == Where::in_memory ? places_.frame_address(point_, level)
                                              : std::nullopt;
      become(local->type, base.value_or(0) + location.number);
      if (base) return true;
      if (location.kind == Where::in_register && take_register(level, x86::from_dwarf(location.base)))
        return true;
      refuse(location.kind == Where::in_memory ? "the history does not show where its function's frame is"
                                               : "the compiler keeps it in no one place there",
             "build with -O0, or give another moment with --before");
    }
    return false;
  }

  /// A caller's register is as it was at the call, if callees keep it.
  bool take_register(size_t level, x86::Register which) {
    if (which == x86::no_register || (level != 0 && (x86::set_of(which) & x86::kept_by_callees) == 0))
      return false;
    const std::optional<Point> point = level == 0 ? point_ : searcher_.history.find_call(point_, level - 1);
    target_ = {
        .size = std::min<uint64_t>(target_.size, 8), .in_register = which, .point = point.value_or(point_)};
    return point.has_value();
  }

  void find_global(std::string_view name) {
    struct Match {
      uint32_t module;
      const symbols::Variable* variable;
    };
    std::vector<Match> exact, partial;
    const std::string_view last_word = name.substr(name.rfind(':') + 1);
    const std::string ending = fmt::format("::{}", name);
    for (const uint32_t module : places_.modules()) {
      symbols::Binary* const binary = searcher_.names.binary_of(module);
      if (binary == nullptr) continue;
      // The program comes before the system's libraries, whose private names it need not avoid.
      const bool is_library = is_system_library(binary->path());
      for (const symbols::Variable& variable : binary->variables().all()) {
        if (!is_library && known_names_.size() < 100'000)
          known_names_.push_back(name_as_typed(variable.name()));
        if (variable.symbol.find(last_word) == std::string_view::npos) continue;
        const std::string full = name_as_typed(variable.name());
        if (full == name || full.ends_with(ending))
          (is_library ? partial : exact).push_back({module, &variable});
      }
    }
    std::vector<Match>& matches = exact.empty() ? partial : exact;
    const auto is_inexact = [&](const Match& match) { return name_as_typed(match.variable->name()) != name; };
    if (!std::ranges::all_of(matches, is_inexact)) std::erase_if(matches, is_inexact);
    const auto address_of = [&](const Match& match) {
      return searcher_.history.code().modules[match.module].bias + match.variable->address;
    };
    if (matches.empty()) {
      const std::string suggestion = suggest_names(name, known_names_);
      refuse(fmt::format("there is no variable '{}' on the stack, nor a global one that all threads share",
                         name),
             suggestion.empty() ? "build with -g, or give its address" : suggestion);
    }
    if (matches.size() > 1) {
      std::string list;
      for (const Match& match : matches)
        list +=
            fmt::format("{}{} at {:#x}", list.empty() ? "" : ", ", match.variable->name(), address_of(match));
      refuse("there are several: " + list, "give one's whole name, or its address");
    }
    target_ = {address_of(matches[0]), matches[0].variable->size};
    if (symbols::DebugInfo* const info = rest_.empty() && text_[0] != '*'
                                             ? nullptr
                                             : searcher_.names.binary_of(matches[0].module)->debug_info())
      type_ = info->type_of(*matches[0].variable, std::nullopt);
  }

  const symbols::DataType& type_of(std::string_view done) const {
    if (!type_)
      refuse(fmt::format("the type of '{}' is not known", done), "build with -g, or give the address");
    return *type_;
  }

  /// The target's value, or that of its first eight bytes.
  uint64_t value_of(std::string_view done) const {
    const auto size = static_cast<uint8_t>(std::min<uint64_t>(target_.size, 8));
    const std::optional<uint64_t> value =
        target_.in_register != x86::no_register
            ? searcher_.registers.evaluate(target_.point, x86::Operand{target_.in_register, size}).number
            : stored_value(searcher_.history, {moment_, target_.address, size});
    if (!value) refuse(fmt::format("the history does not show the value of '{}'", done));
    return *value;
  }

  /// Returns whether the target was a pointer.
  bool go_through_pointer(std::string_view done) {
    std::optional<symbols::DataType> pointee = type_of(done).pointee();
    if (!pointee) pointee = contents_of(*type_);
    if (pointee) become(*pointee, value_of(done));
    return pointee.has_value();
  }

  void enter_member(std::string_view done, std::string_view name) {
    // A reference to a smart pointer takes two steps.
    for (int step = 0; step < 2 && !type_of(done).member(name); ++step) go_through_pointer(done);
    const std::optional<symbols::DataType::Part> member = type_of(done).member(name);
    if (!member) refuse(fmt::format("'{}' has no member '{}' with an address of its own", done, name));
    if (target_.in_register != x86::no_register)
      refuse(fmt::format("'{}' is in a register", done), "ask for all of it");
    become(member->type, target_.address + member->offset);
  }

  /// A number or a variable, and the bracket after it.
  uint64_t take_index() {
    size_t end = 0;
    for (int depth = 1; depth != 0; ++end) {
      if (end == rest_.size() || depth > max_nested_indexes) refuse_syntax();
      depth += static_cast<int>(rest_[end] == '[') - static_cast<int>(rest_[end] == ']');
    }
    const std::string_view text = trim(rest_.substr(0, end - 1));
    rest_.remove_prefix(end);
    if (text.empty()) refuse_syntax();
    if (const std::optional<uint64_t> number = parse_unsigned(text.substr(text[0] == '-' ? 1 : 0)))
      return text[0] == '-' ? 0 - *number : *number;
    TargetFinder index(searcher_, places_, point_, moment_, text);
    const uint64_t size = index.find().size;
    if (size > 8) refuse(fmt::format("'{}' is not a number", text));
    const uint64_t value = index.value_of(text);
    // An index of 4 bytes is taken to be an int.
    return size == 4 ? static_cast<uint64_t>(int64_t{static_cast<int32_t>(value)}) : value;
  }

  void take_element(std::string_view done) {
    const uint64_t index = take_index();
    const std::optional<symbols::DataType> element =
        go_through_pointer(done) ? type_ : type_of(done).element();
    if (!element || element->size() == 0 || target_.in_register != x86::no_register)
      refuse(fmt::format("'{}' is not an array in memory", done));
    become(*element, target_.address + index * element->size());
  }

  Searcher& searcher_;
  Places& places_;
  Point point_;
  std::optional<Point> moment_;
  std::string_view text_, rest_;
  Target target_;
  bool is_of_this_ = false;  ///< The first name is that of a member, and the target is `this`.
  std::optional<symbols::DataType> type_;
  std::vector<std::string> known_names_;
};

}  // namespace

Target find_target(Searcher& searcher, Places& places, Point point, std::optional<Point> moment,
                   std::string_view text) {
  if (const std::optional<uint64_t> address = parse_unsigned(trim(text))) return {*address};
  return TargetFinder(searcher, places, point, moment, trim(text)).find();
}

}  // namespace weft::analysis::crashes
