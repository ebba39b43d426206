// Prints the main cause of each of the three slowest spans.
#include <iostream>

#include <weft/explain.hpp>

int main(int count, char** arguments) try {
  auto reader = weft::Reader::open(count > 1 ? arguments[1] : "weft.trace");
  const weft::Explanation explanation = weft::explain(reader, {.top = 3});
  for (const weft::ExplainedSpan& span : explanation.spans) {
    if (span.parts.empty()) continue;
    const weft::Part& longest = span.parts[0];
    const weft::CallStack& stack = explanation.stacks.at(longest.stack);
    std::cout << span.name << ", " << span.duration_ns() << " ns: " << name_of(longest.cause);
    if (stack.place) std::cout << " in " << stack.user[*stack.place].function;
    if (longest.other) std::cout << ", because of " << longest.other->comm;
    std::cout << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
