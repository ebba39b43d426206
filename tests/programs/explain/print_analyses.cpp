// Prints what libweft's analyses give, for comparison with the commands.
#include <iostream>

#include <weft/crash.hpp>
#include <weft/explain.hpp>
#include <weft/profile.hpp>

namespace {

/// Whether the analyses leave a reader where it was, and call none of its followers.
bool leaves_reader_alone(const std::string& path) {
  auto untouched = weft::Reader::open(path);
  auto reader = weft::Reader::open(path);
  untouched.next();
  reader.next();
  bool is_called = false;
  reader.follow("*", [&](const weft::Event&) { is_called = true; });
  weft::explain(reader);
  weft::profile(reader, {.off_cpu = true});
  return !is_called && reader.next()->time_ns() == untouched.next()->time_ns();
}

}  // namespace

int main(int, char** arguments) try {
  const std::string mode = arguments[1];
  const std::string path = arguments[2];
  if (mode == "reader") return leaves_reader_alone(path) ? 0 : 1;
  if (mode == "origin") {
    auto reader = weft::Reader::open(path);
    std::cout << to_json(weft::origin(reader, arguments[3]));
    return 0;
  }
  weft::Explanation explanation;
  weft::Profile profile;
  {
    auto reader = weft::Reader::open(path);
    if (mode == "selected") reader.select_events("shop");
    explanation = weft::explain(reader);
    profile = weft::profile(reader, {.view = weft::Profile::View::callers, .off_cpu = true});
  }
  std::cout << (mode == "json" ? to_json(explanation) + to_json(profile)
                               : to_text(explanation) + to_text(profile));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
