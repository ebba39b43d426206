// A small order service: a front desk queues orders, three workers price them against a shared catalogue, and
// a refresher now and then reloads that catalogue while holding its lock. A few orders are slow, each for a
// reason.
//
//   weft record -- shop [ORDERS]

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <weft/trace.h>

using namespace std::chrono_literals;

namespace {

struct Order {
  int id;
  std::string item;
  int tag_count;
};

class OrderQueue {
 public:
  void push(Order order) {
    const std::lock_guard lock(mutex_);
    WEFT_BEGIN(shop, queued, order.id, (item, order.item));
    orders_.push_back(std::move(order));
    WEFT_COUNTER(shop, queue_depth, orders_.size());
    changed_.notify_one();
  }

  std::optional<Order> pop() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return is_closed_ || !orders_.empty(); });
    if (orders_.empty()) return std::nullopt;
    Order order = std::move(orders_.front());
    orders_.pop_front();
    WEFT_END(shop, queued, order.id);
    return order;
  }

  void close() {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Order> orders_;
  bool is_closed_ = false;
};

std::mutex catalogue_mutex;

[[gnu::noinline]] double look_up_price(const std::string& item) {
  static const std::map<std::string, double> prices = {{"tea", 3.5}, {"teapot", 24}, {"cup", 6.25}};
  const std::lock_guard lock(catalogue_mutex);
  return prices.at(item);
}

[[gnu::noinline]] void refresh_catalogue() {
  const std::lock_guard lock(catalogue_mutex);
  WEFT_MARK(shop, note, "reloading the catalogue from %s", "the warehouse");
  std::this_thread::sleep_for(20ms);
}

/// Quadratic, which nobody notices until an order has thousands of tags.
[[gnu::noinline]] size_t count_distinct_tags(int tag_count) {
  std::vector<int> seen;
  for (int tag = 0; tag < tag_count; ++tag) {
    if (std::find(seen.begin(), seen.end(), tag) == seen.end()) seen.push_back(tag);
  }
  return seen.size();
}

[[gnu::noinline]] void confirm_payment(const Order& order) {
  if (order.id % 100 != 77) return;
  WEFT_MARK(shop, note, "retry %d of order %d", 1, order.id);
  std::this_thread::sleep_for(12ms);
}

[[gnu::noinline]] void check_out(const Order& order) {
  WEFT_SPAN(shop, checkout, (id, order.id));
  const double price = look_up_price(order.item);
  const size_t tags = count_distinct_tags(order.tag_count);
  confirm_payment(order);
  WEFT_EVENT(shop, order, (id, order.id), (item, order.item), (price, price), (tags, tags));
}

template <class Work>
std::jthread start_thread(std::string name, Work work) {
  return std::jthread([name = std::move(name), work] {
    ::pthread_setname_np(::pthread_self(), name.c_str());
    work();
  });
}

}  // namespace

int main(int count, char** arguments) {
  const int order_count = count > 1 ? std::atoi(arguments[1]) : 200;
  OrderQueue queue;
  std::vector<std::jthread> threads;
  for (const char* name : {"worker-1", "worker-2", "worker-3"}) {
    threads.push_back(start_thread(name, [&queue] {
      while (const std::optional<Order> order = queue.pop()) check_out(*order);
    }));
  }

  std::jthread refresher;
  for (int id = 1; id <= order_count; ++id) {
    static constexpr const char* items[] = {"tea", "teapot", "cup"};
    if (id % 200 == 40) refresher = start_thread("refresher", refresh_catalogue);
    queue.push({id, items[id % 3], id % 200 == 130 ? 15'000 : 200});
    std::this_thread::sleep_for(500us);
  }
  queue.close();
  threads.clear();
  std::printf("served %d orders\n", order_count);
}
