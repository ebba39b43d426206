#pragma once

// Named sessions. There is no daemon: each session is one process, with a few files in a folder that only its
// user can read.
//
//   NAME.socket   takes commands
//   NAME.lock     locked while the recorder runs; if that ends by itself, holds its final status
//   NAME.log      what the recorded command and the recorder print

#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace weft::capture {

struct Reply {
  bool is_success;
  std::string text;
};

/// The client's side of a session, for `weft status`, `stop` and the like. Failures throw Error.
class Session {
 public:
  enum class State : uint8_t { alive, ended, dead };

  /// This user's sessions and, for root, everybody's.
  static std::vector<Session> list();
  /// An empty name selects the only session, if there is exactly one.
  static Session find(const std::string& name);

  const std::string& name() const { return name_; }
  State state() const;
  /// Sends a request and waits for the reply. Returns nothing if the recorder has gone.
  std::optional<Reply> ask(const std::string& request) const;
  std::string final_status() const;
  /// Removes the files of a session that is not alive, except its log.
  void clear() const;

 private:
  friend class SessionServer;
  Session(std::string folder, std::string name) : folder_(std::move(folder)), name_(std::move(name)) {}
  std::string file(std::string_view kind) const;

  std::string folder_;
  std::string name_;
};

/// The recorder's side.
class SessionServer {
 public:
  struct Request {
    std::string text;
    Descriptor client;

    void answer(const Reply& reply) const;
  };

  /// Claims the name. Throws Error.
  explicit SessionServer(const std::string& name);
  SessionServer(const SessionServer&) = delete;
  ~SessionServer();

  const std::string& name() const { return session_.name(); }
  std::string log_path() const { return session_.file("log"); }
  int descriptor() const { return socket_.get(); }

  /// Accepts requests only from the session's own user or root.
  std::optional<Request> take_request() const;
  /// Keeps the session listed, with this status, after the recorder has ended.
  void save_final_status(const std::string& text);

 private:
  Session session_;
  Descriptor lock_;
  Descriptor socket_;
  bool has_final_status_ = false;
};

}  // namespace weft::capture
