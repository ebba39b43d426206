// Prints the five functions in which threads waited longest while inside a span.
#include <iostream>

#include <weft/profile.hpp>

int main(int count, char** arguments) try {
  auto reader = weft::Reader::open(count > 1 ? arguments[1] : "weft.trace");
  const weft::Profile profile = weft::profile(reader, {.off_cpu = true, .spans = {"*"}});
  for (const weft::Profile::Function* function : weft::hottest_functions(profile, 5))
    std::cout << function->counts.self << " ns in " << function->name << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
