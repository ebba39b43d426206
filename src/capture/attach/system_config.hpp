#pragma once

#include <string>

namespace weft::capture {

/// Publishes the recorder's configuration to every program that starts while this object exists. It needs
/// root. Throws Error.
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
