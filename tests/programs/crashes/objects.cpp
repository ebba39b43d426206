// C++ programs' crashes. A comment names each line that a test looks for.

#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <vector>

struct Shape {
  virtual ~Shape() = default;
  virtual long area() const { return side * side; }
  long side = 3;
};

struct Registry {
  std::vector<Shape*> shapes;
  std::map<std::string, Shape*> by_name;
} registry;
volatile long sink;

[[gnu::noinline]] void discard(Shape* shape) {
  delete shape;  // delete
  sink = 0;
}

[[gnu::noinline]] long measure(Shape* shape) { return shape->area() + 1; }  // use

[[gnu::noinline]] void grow() {
  for (int count = 0; count < 40; ++count) registry.shapes.push_back(new Shape);  // grow
}

int main(int, char** words) {
  grow();
  if (std::strcmp(words[1], "deleted") == 0) {
    discard(registry.shapes[3]);
    sink = measure(registry.shapes[3]);
  } else if (std::strcmp(words[1], "invalidated") == 0) {
    Shape** const volatile second = &registry.shapes[1];
    grow();
    sink = measure(*second);  // stale
  } else {
    registry.shapes.push_back(registry.by_name["missing"]);  // missing
    grow();
    sink = measure(registry.shapes[40]);
  }
}
