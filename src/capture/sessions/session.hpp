#pragma once

// Named sessions. There is no daemon: each is one process, with a few files in a folder that is its user's
// alone.
//
//   NAME.socket   takes commands
//   NAME.lock     locked while the recorder lives; once it has ended by itself, holds its last words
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

/// A session as others see it. Failures throw Error.
class Session {
 public:
  enum class State : uint8_t { alive, ended, dead };

  /// This user's sessions and, for root, everybody's.
  static std::vector<Session> list();
  /// An empty name stands for the only one there is.
  static Session find(const std::string& name);

  const std::string& name() const { return name_; }
  State state() const;
  /// Nothing if the recorder has gone.
  std::optional<Reply> ask(const std::string& request) const;
  std::string last_words() const;
  /// Removes the files of a session that is not alive, but for its log.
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
    Descriptor asker;

    void answer(const Reply& reply) const;
  };

  /// Claims the name. Throws Error.
  explicit SessionServer(const std::string& name);
  SessionServer(const SessionServer&) = delete;
  ~SessionServer();

  const std::string& name() const { return session_.name(); }
  std::string log_path() const { return session_.file("log"); }
  int descriptor() const { return socket_.get(); }

  /// Only from the session's own user or root.
  std::optional<Request> take_request() const;
  /// Keeps the name known after the recorder has ended, until somebody has read them.
  void leave_last_words(const std::string& text);

 private:
  Session session_;
  Descriptor lock_;
  Descriptor socket_;
  bool has_last_words_ = false;
};

}  // namespace weft::capture
