// Variables of the kinds that `weft origin` is asked about. A comment names each line that a test looks for.

#include <memory>
#include <string>
#include <vector>

struct Item {
  long id = 0, price = 0;
};

std::string title;
std::vector<long> counts;
std::vector<Item> items(3);
std::unique_ptr<Item> owned = std::make_unique<Item>();
std::shared_ptr<Item> shared = std::make_shared<Item>();
int order[2] = {0, 0};
volatile char sink;

int next() {
  static int calls;
  return ++calls;  // calls
}

struct Cart {
  long total = 0;

  void spoil(int at) {
    total = at;                            // total
    *reinterpret_cast<long*>(&title) = 6;  // title
    sink = title[0];
  }
};

int main() {
  order[1] = next();
  items[1].price = 5;  // price
  owned->price = 6;    // owned
  shared->price = 7;   // shared
  counts.assign(4, 9);
  Cart cart;
  cart.spoil(1);
}
