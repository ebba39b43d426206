#pragma once

#include <string>

namespace weft::capture {

/// Attaches to every program that starts, for as long as it lives. It needs root. Throws Error.
class SystemConfig {
 public:
  explicit SystemConfig(std::string text);
  SystemConfig(const SystemConfig&) = delete;
  ~SystemConfig();

 private:
  bool rewrite(bool includes_ours) const;

  std::string text_;
};

}  // namespace weft::capture
