#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

namespace weft::spans {

/// "GET /users/{id}/orders" for "GET /users/42/orders".
std::string fold_request_name(std::string_view request);

/// Numbers the folded names of one kind's requests.
class RequestNames {
 public:
  /// Any further names count as `other_name`.
  static constexpr size_t max_names = 1000;
  static constexpr std::string_view other_name = "(other)";

  uint32_t number_of(std::string_view request);
  const std::string& operator[](uint32_t number) const { return names_[number]; }
  size_t size() const { return names_.size(); }

 private:
  std::vector<std::string> names_;
  std::unordered_map<std::string, uint32_t> numbers_;
  // A busy server mostly gets the same request many times in a row.
  std::string last_request_;
  uint32_t last_number_ = 0;
};

}  // namespace weft::spans
