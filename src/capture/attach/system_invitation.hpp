#pragma once

#include <string>

namespace weft::capture {

/// Invites every program that starts, for as long as it lives. It needs root. Throws Error.
class SystemInvitation {
 public:
  explicit SystemInvitation(std::string text);
  SystemInvitation(const SystemInvitation&) = delete;
  ~SystemInvitation();

 private:
  bool rewrite(bool includes_ours) const;

  std::string text_;
};

}  // namespace weft::capture
