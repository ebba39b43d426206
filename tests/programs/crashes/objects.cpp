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

struct Holder {
  long id = 0;
  std::unique_ptr<Shape> shape = std::make_unique<Shape>();

  [[gnu::noinline]] void clear() { shape.reset(); }  // reset
};

int main(int, char** words) {
  grow();
  if (std::strcmp(words[1], "deleted") == 0) {
    discard(registry.shapes[3]);
    sink = measure(registry.shapes[3]);
  } else if (std::strcmp(words[1], "invalidated") == 0) {
    Shape** const volatile second = &registry.shapes[1];
    grow();
    sink = measure(*second);  // stale
  } else if (std::strcmp(words[1], "reset") == 0) {
    auto* const holder = new Holder;
    holder->clear();
    sink = measure(holder->shape.get());
  } else if (std::strcmp(words[1], "owned") == 0) {
    Holder holder;
    Shape* const shape = holder.shape.get();
    holder.clear();
    sink = measure(shape);
  } else if (std::strcmp(words[1], "bounds") == 0) {
    sink = 99;  // index
    sink = measure(registry.shapes.at(sink));
  } else {
    registry.shapes.push_back(registry.by_name["missing"]);  // missing
    grow();
    sink = measure(registry.shapes[40]);
  }
}
