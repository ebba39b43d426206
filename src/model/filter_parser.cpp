#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/error.hpp"
#include "base/whole_number.hpp"
#include "model/filter.hpp"

namespace weft::model {
namespace {

constexpr size_t max_expression_bytes = 65'536;
constexpr unsigned max_nesting = 100;
constexpr uint64_t max_cpu = 8191;

}  // namespace

/// Compiles to jumps: each comparison says where to go next, so evaluating needs no stack.
class FilterParser {
 public:
  explicit FilterParser(std::string_view expression) : text_(expression) {}

  Filter parse() {
    if (text_.size() > max_expression_bytes) {
      throw Error(EINVAL, fmt::format("a filter is longer than the limit of {} bytes", max_expression_bytes));
    }
    const Exits exits = parse_chain(true, 0);
    if (!rest().empty()) refuse(rest()[0] == ')' ? "this ')' has no '('" : "expected '&&' or '||'");
    connect(exits.on[0], Filter::rejected);
    connect(exits.on[1], Filter::accepted);
    return std::move(filter_);
  }

 private:
  struct Jump {
    size_t step;
    int outcome;
  };
  /// The jumps that leave a part of the expression when it is false, and when it is true.
  struct Exits {
    std::vector<Jump> on[2];
  };

  [[noreturn]] void refuse(std::string_view reason) {
    const std::string_view after = rest();
    throw Error(EINVAL, fmt::format("cannot understand the filter '{}'", text_.substr(0, 200)),
                after.empty() ? fmt::format("{} at its end", reason)
                              : fmt::format("{} at '{}'", reason, after.substr(0, 30)),
                "write it as the kernel does: pid == 1 && (comm ~ \"py*\" || flags & 4)");
  }

  std::string_view rest() {
    while (next_ < text_.size() && std::isspace(static_cast<unsigned char>(text_[next_])) != 0) ++next_;
    return text_.substr(next_);
  }

  bool accept(std::string_view symbol) {
    if (!rest().starts_with(symbol)) return false;
    next_ += symbol.size();
    return true;
  }

  std::string_view peek_until(std::string_view stops) {
    return rest().substr(0, rest().find_first_of(stops));
  }

  void connect(const std::vector<Jump>& jumps, size_t target) {
    for (const Jump& jump : jumps) filter_.steps_[jump.step].next[jump.outcome] = target;
  }

  Exits parse_chain(bool is_or, unsigned depth) {
    const auto parse_part = [&] { return is_or ? parse_chain(false, depth) : parse_term(depth); };
    const int decisive = is_or ? 1 : 0;
    Exits exits = parse_part();
    while (accept(is_or ? "||" : "&&")) {
      connect(exits.on[1 - decisive], filter_.steps_.size());
      Exits part = parse_part();
      exits.on[1 - decisive] = std::move(part.on[1 - decisive]);
      exits.on[decisive].insert(exits.on[decisive].end(), part.on[decisive].begin(), part.on[decisive].end());
    }
    return exits;
  }

  Exits parse_term(unsigned depth) {
    if (depth > max_nesting) refuse(fmt::format("it is nested more than {} deep", max_nesting));
    Exits exits;
    if (accept("!")) {
      exits = parse_term(depth + 1);
      std::swap(exits.on[0], exits.on[1]);
    } else if (accept("(")) {
      exits = parse_chain(true, depth + 1);
      if (!accept(")")) refuse("expected ')'");
    } else {
      for (const int outcome : {0, 1}) exits.on[outcome].push_back({filter_.steps_.size(), outcome});
      filter_.steps_.push_back({parse_comparison()});
    }
    return exits;
  }

  Comparison parse_comparison() {
    std::string_view name = peek_until(" \t\r\n=!<>&|~()\"'");
    if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0)
      refuse("expected a field's name");
    next_ += name.size();
    // The suffix tells the kernel that a string is in user memory, which does not matter in a trace.
    if (name.ends_with(".ustring")) name = name.substr(0, name.rfind('.'));
    std::vector<std::string>& names = filter_.names_;
    Comparison comparison{
        .slot = static_cast<size_t>(std::find(names.begin(), names.end(), name) - names.begin())};
    if (comparison.slot == names.size()) names.emplace_back(name);

    comparison.operation = parse_operator();
    const size_t start = next_;
    parse_constant(comparison);
    const Comparison::Operator operation = comparison.operation;
    const bool is_equality = operation == Comparison::equal || operation == Comparison::unequal;
    const auto require = [&](bool condition, std::string_view reason) {
      if (condition) return;
      next_ = start;
      refuse(reason);
    };
    if (comparison.constant == Comparison::cpus) {
      require(is_equality || operation == Comparison::has_bits, "a set of CPUs needs '==', '!=' or '&'");
    } else if (operation == Comparison::has_bits) {
      require(comparison.constant == Comparison::integer, "expected an integer");
    } else if (operation == Comparison::like) {
      comparison.constant = Comparison::text;
    } else {
      require(is_equality || comparison.constant != Comparison::text, "expected a number");
    }
    return comparison;
  }

  Comparison::Operator parse_operator() {
    static constexpr std::pair<std::string_view, Comparison::Operator> operators[] = {
        {"==", Comparison::equal},    {"!=", Comparison::unequal}, {"<=", Comparison::at_most},
        {">=", Comparison::at_least}, {"<", Comparison::less},     {">", Comparison::greater},
        {"&", Comparison::has_bits},  {"~", Comparison::like}};
    for (const auto& [symbol, operation] : operators) {
      if (!rest().starts_with("&&") && accept(symbol)) return operation;
    }
    refuse("expected one of == != < <= > >= & ~");
  }

  void parse_constant(Comparison& comparison) {
    if (accept("CPUS{")) return parse_cpus(comparison);
    comparison.constant = Comparison::text;
    if (rest().starts_with('"') || rest().starts_with('\'')) {
      const size_t close = rest().find(rest()[0], 1);
      if (close == std::string_view::npos) refuse("the quotation is not closed");
      comparison.spelling = rest().substr(1, close - 1);
      next_ += close + 1;
      return;
    }
    const std::string_view word = peek_until(" \t\r\n&|()=<>\"'");
    if (word.empty()) refuse("expected a value");
    comparison.spelling = word;
    const std::string_view digits = word.substr(word[0] == '-' ? 1 : 0);
    if (!digits.empty() && std::isdigit(static_cast<unsigned char>(digits[0])) != 0 &&
        comparison.operation != Comparison::like) {
      parse_number(digits, word[0] == '-', comparison);
    }
    next_ += word.size();
  }

  void parse_number(std::string_view digits, bool negative, Comparison& comparison) {
    const bool is_hexadecimal = digits.starts_with("0x") || digits.starts_with("0X");
    const int base = is_hexadecimal ? 16 : digits[0] == '0' ? 8 : 10;
    const auto magnitude = whole_number<uint64_t>(digits.substr(is_hexadecimal ? 2 : 0), base);
    if (magnitude && (!negative || *magnitude <= uint64_t{1} << 63)) {
      comparison.constant = Comparison::integer;
      comparison.is_negative = negative && *magnitude != 0;
      comparison.bits = negative ? 0 - *magnitude : *magnitude;
      comparison.number = static_cast<double>(*magnitude);
    } else if (const auto real = whole_number<double>(digits);
               real && digits.find_first_of(".eE") != std::string_view::npos) {
      comparison.number = *real;
      comparison.constant = Comparison::real;
    } else {
      refuse("expected a number of at most 64 bits, or text in quotes");
    }
    if (negative) comparison.number = -comparison.number;
  }

  void parse_cpus(Comparison& comparison) {
    comparison.constant = Comparison::cpus;
    const auto parse_cpu = [&] {
      const std::string_view digits = peek_until(" ,-}");
      const uint64_t cpu = whole_number<uint64_t>(digits).value_or(UINT64_MAX);
      if (cpu > max_cpu) refuse(fmt::format("expected a CPU from 0 to {}", max_cpu));
      next_ += digits.size();
      return cpu;
    };
    do {
      const uint64_t first = parse_cpu();
      const uint64_t last = accept("-") ? parse_cpu() : first;
      if (last < first) refuse("the range of CPUs runs backwards");
      comparison.cpu_set.resize(std::max(comparison.cpu_set.size(), last / 64 + 1));
      for (uint64_t cpu = first; cpu <= last; ++cpu)
        comparison.cpu_set[cpu / 64] |= uint64_t{1} << (cpu % 64);
    } while (accept(","));
    if (!accept("}")) refuse("expected '}'");
  }

  std::string_view text_;
  size_t next_ = 0;
  Filter filter_;
};

Filter Filter::parse(std::string_view expression) { return FilterParser(expression).parse(); }

}  // namespace weft::model
