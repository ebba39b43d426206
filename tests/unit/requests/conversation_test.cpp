#include <gtest/gtest.h>

#include <map>
#include <random>

#include "logged_conversation.hpp"

namespace weft::capture {
namespace {

using namespace std::string_literals;
using Texts = std::vector<std::string>;

constexpr uint64_t ms = 1'000'000;

std::string postgres_message(char type, const std::string& body) {
  const auto size = static_cast<uint32_t>(body.size() + 4);
  return (type != 0 ? std::string(1, type) : "") + "\0\0"s + static_cast<char>(size >> 8) +
         static_cast<char>(size) + body;
}

std::string binary_message(char magic, char opcode, char status, const std::string& key) {
  const auto size = static_cast<char>(key.size());
  return std::string{magic, opcode, 0, size, 0, 0, 0, status, 0, 0, 0, size} + std::string(12, '\0') + key;
}

struct Dialogue {
  std::vector<std::string> turns;  ///< The client's and the server's, alternately.
  std::vector<std::string> requests;
};

std::vector<Dialogue> dialogues() {
  const auto pg = postgres_message;
  const std::string ready = pg('Z', "I"), sync = pg('S', ""), startup = pg(0, "\0\3\0\0user\0me\0\0"s);
  return {
      {{"GET /a?q HTTP/1.1\r\nHost: h\r\n\r\nHEAD http://u:p@h/b HTTP/1.1\r\n\r\nOPTIONS * HTTP/1.1\r\n\r\n",
        "HTTP/1.1 200 OK\r\ntransfer-encoding: gzip, Chunked\r\n\r\n5;x\r\n0\r\n\r\n\r\n0\r\nT: t\r\n\r\n"s +
            "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nHTTP/1.1 204\r\n\r\n",
        "PUT /c HTTP/1.1\nContent-Length: 4\nExpect: 100-continue\n\n", "HTTP/1.1 100 Continue\r\n\r\n",
        "GET \r\n", "HTTP/1.1 304 Same\r\nContent-Length: 9\r\n\r\n",
        "GET /" + std::string(600, 'p') + " HTTP/1.0\r\n\r\n", "HTTP/1.0 500 Oops\r\n\r\nuntil the close"},
       {"http GET /a 200", "http HEAD /b 200", "http OPTIONS 204", "http PUT /c 304",
        "http GET /" + std::string(199, 'p') + "... 500"}},
      {{"GET /chat HTTP/1.1\r\n\r\n", "HTTP/1.1 101 Switching\r\n\r\n\x81\2hi", "\x81\2yo", "\x81\2ok"},
       {"http GET /chat 101"}},
      {{"*2\r\n$3\r\nget\r\n$4\r\n*1\r\n\r\n*0\r\n*1\r\n$8\r\nJSON.GET\r\nping\r\n*1\r\n$2\r\nx1\r\n",
        "$-1\r\n>2\r\n+a\r\n+b\r\n|1\r\n+k\r\n+v\r\n%1\r\n$1\r\n-\r\n*2\r\n*0\r\n_\r\n+PONG\r\n-ERR unknown "
        "'x1'\r\n"},
       {"redis GET OK", "redis JSON.GET OK", "redis PING OK", "redis UNKNOWN ERR"}},
      {{"PING\r\n", "+PONG\r\n", "BLPOP k 0\r\n"}, {"redis PING OK", "redis BLPOP (closed)"}},
      {{pg(0, "\x04\xd2\x16\x2f"), "N", startup, pg('R', "\0\0\0\3"s), pg('p', "password\0"s),
        pg('R', "\0\0\0\0"s) + ready, pg('Q', "-- why\n(select 1)\0"s), pg('T', "") + pg('D', ready) + ready,
        pg('P', "s\0update t\0"s) + sync + pg('P', "\0begin\0"s) + pg('B', "\0\0"s) + pg('B', "\0s\0"s) +
            pg('E', "") + sync,
        ready + pg('E', "SERROR\0C40P01\0Mdeadlock\0\0"s) + ready, pg('B', "\0old\0"s) + sync, pg('G', ""),
        pg('d', "Q") + pg('c', "") + sync, ready, pg('X', "")},
       {"postgres SELECT OK", "postgres PREPARE OK", "postgres UPDATE 40P01", "postgres EXECUTE OK"}},
      {{"get a b\r\nset a 0 0 5 noreply\r\nquit\n\r\nincr a 1\r\nms a 2\r\nhi\r\nmg a v\r\nstats\r\n",
        "VALUE a 0 5\r\nEND\r\n\r\nEND\r\n7\r\nHD\r\nVA 2\r\nEN\r\nSTAT pid 1\r\nEND\r\n"},
       {"memcached get HIT", "memcached incr OK", "memcached ms HD", "memcached mg VA",
        "memcached stats OK"}},
      {{binary_message('\x80', 9, 0, "a") + binary_message('\x80', 0, 0, "b") +
            binary_message('\x80', 0x10, 0, ""),
        binary_message('\x81', 9, 0, "a") + binary_message('\x81', 0, 1, "") +
            binary_message('\x81', 0x10, 0, "pid") + binary_message('\x81', 0x10, 0, "")},
       {"memcached get MISS", "memcached stats OK"}},
      // These look like memcached and redis until they are answered.
      {{"get secret\n", "here\n", "get more\n", "END\r\n"}, {"socket", "socket"}},
      {{"get k\r\n", "$-1\r\n", "get k\r\n", "$-1\r\n", "opensesame\r\n", "-ERR unknown\r\n"},
       {"socket", "redis GET OK", "redis UNKNOWN ERR"}},
      {{"opensesame\n", "+OK\n"}, {"socket"}},
      // Joined in the middle of a command.
      {{"key\r\n$6\r\nsecret\r\n", "+OK\r\n", "time\r\n$6\r\nsecret\r\n", "+OK\r\n", "*1\r\n$4\r\nPING\r\n",
        "+PONG\r\n"},
       {"socket", "socket", "redis PING OK"}},
      {{"hello world\n", "hi", "GET /a\n", "no"}, {"socket", "socket"}},
  };
}

/// By their ends, as the first turns are reported late.
std::vector<std::string> texts_of(const LoggedConversation& log) {
  std::multimap<uint64_t, std::string> by_end;
  for (const LoggedConversation::Ended& each : log.ended) by_end.emplace(each.end_ns, each.text);
  std::vector<std::string> texts;
  for (const auto& entry : by_end) texts.push_back(entry.second);
  return texts;
}

TEST(Conversation, FindsTheSameRequestsHoweverTheBytesAreSplit) {
  std::mt19937 random(1);
  for (const Dialogue& dialogue : dialogues()) {
    for (const size_t longest_piece : {size_t{1}, size_t{2}, size_t{7}, size_t{40}, size_t{100'000}}) {
      LoggedConversation log;
      for (size_t turn = 0; turn < dialogue.turns.size(); ++turn) {
        for (std::string_view rest = dialogue.turns[turn]; !rest.empty();) {
          const std::string piece(rest.substr(0, 1 + random() % longest_piece));
          turn % 2 == 0 ? log.ask({piece}) : log.reply({piece});
          rest.remove_prefix(piece.size());
        }
      }
      log.close();
      EXPECT_EQ(texts_of(log), dialogue.requests) << "in pieces of up to " << longest_piece;
    }
  }
}

TEST(Conversation, KeepsItsContractOnDamagedDialogues) {
  std::mt19937 random(2);
  const std::vector<Dialogue> all = dialogues();
  for (size_t round = 0; round < 5000; ++round) {
    std::string script;
    const Dialogue& dialogue = all[round % all.size()];
    for (size_t turn = 0; turn < dialogue.turns.size(); ++turn) {
      const std::string piece = dialogue.turns[turn].substr(0, 255);
      script.append({static_cast<char>(turn % 2), static_cast<char>(piece.size())}).append(piece);
    }
    for (size_t count = random() % 6; count != 0; --count)
      script[random() % script.size()] = static_cast<char>(random());
    ASSERT_NO_THROW(play_script(script));
  }
}

TEST(Conversation, ABodyNeedNotBeCopied) {
  LoggedConversation log;
  log.ask({"GET /a HTTP/1.1\r\n\r\nGET /b HTTP/1.1\r\n\r\n"});
  log.reply({"HTTP/1.1 200 OK\r\nContent-Length: 5000\r\n\r\nabc", 997});
  log.reply({"", 4000}, ms);
  const uint64_t first_end_ns = log.now_ns;
  log.reply({"HTTP/1.1 404 No\r\nContent-Length: 0\r\n\r\n"});
  EXPECT_EQ(texts_of(log), (Texts{"http GET /a 200", "http GET /b 404"}));
  EXPECT_EQ(log.ended[0].end_ns, first_end_ns);
}

TEST(Conversation, AReplyWhoseFramingWasNotCopiedEndsWithItsTurn) {
  LoggedConversation log;
  log.ask({"GET /a HTTP/1.1\r\n\r\n"});
  log.reply({"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n", 50'000});
  log.reply({"more", 50'000}, 100 * ms);
  const uint64_t end_ns = log.now_ns;
  log.ask({"GET /b HTTP/1.1\r\n\r\n"}, 500 * ms);
  log.reply({"HTTP/1.1 204 No\r\n\r\n"});
  EXPECT_EQ(texts_of(log), (Texts{"http GET /a 200", "http GET /b 204"}));
  EXPECT_EQ(log.ended[0].end_ns, end_ns);
}

TEST(Conversation, ARequestWhoseFramingWasNotCopiedStillHasItsStatus) {
  LoggedConversation log;
  log.ask({"PUT /a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n", 50'000});
  log.ask({"GET /body HTTP/1.1\r\n\r\n0\r\n\r\n"});
  log.reply({"HTTP/1.1 201 Made\r\nContent-Length: 0\r\n\r\n"});
  log.ask({"GET /b HTTP/1.1\r\n\r\n"});
  log.reply({"HTTP/1.1 204 No\r\n\r\n"});
  EXPECT_EQ(texts_of(log), (Texts{"http PUT /a 201", "http GET /b 204"}));
}

TEST(Conversation, AReplyDoesNotAnswerARequestThatCameAfterIt) {
  LoggedConversation log;
  log.ask({"GET /a HTTP/1.1\r\n\r\n"});
  log.reply({"HTTP/1.1 200 OK\r\n"});
  log.ask({"GET /b HTTP/1.1\r\n\r\nnonsense\r\n"});
  log.close();
  EXPECT_EQ(texts_of(log), (Texts{"http GET /a 200", "http GET /b (cut)"}));
}

TEST(Conversation, AReplyThatEndsWithItsConnectionOutlastsSilence) {
  LoggedConversation log;
  log.ask({"GET /a HTTP/1.0\r\n\r\n"});
  log.reply({"HTTP/1.0 200 OK\r\n\r\n"});
  log.conversation.settle(UINT64_MAX);
  log.reply({"late", 5000}, 2 * Conversation::silence_ns);
  const uint64_t end_ns = log.now_ns;
  log.conversation.see_gone();
  ASSERT_EQ(texts_of(log), (Texts{"http GET /a 200"}));
  EXPECT_EQ(log.ended[0].end_ns, end_ns);
}

TEST(Conversation, ALoadBalancersHeaderIsPassedOver) {
  const std::string request = "GET /a HTTP/1.1\r\n\r\n", text = "PROXY TCP4 10.0.0.1 10.0.0.2 1 2\r\n",
                    binary = "\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c"s, addresses(12, '\1');
  for (const Texts& reads :
       {Texts{text + request}, Texts{text, request}, Texts{binary, addresses + request}}) {
    LoggedConversation log;
    for (const std::string& read : reads) log.ask({read});
    log.reply({"HTTP/1.1 204 No\r\n\r\n"});
    EXPECT_EQ(texts_of(log), (Texts{"http GET /a 204"}));
  }
}

TEST(Conversation, InOldTlsAShortRequestIsAnsweredAndAControlFrameIsNot) {
  const auto record = [](char size) { return "\x17\3\3\0"s + size + std::string(size, 'x'); };
  const std::string commit = record(13 + 17), other = record(100);
  LoggedConversation log;
  for (const std::string& request : {commit, other, commit}) {
    log.ask({request});
    log.reply({other});
  }
  log.conversation.settle(UINT64_MAX);
  EXPECT_EQ(texts_of(log), (Texts{"socket", "socket", "socket"}));
  log.ask({commit});
  log.ask({other});
  EXPECT_EQ(log.notes, std::vector{Unpaired::http2});
}

TEST(Conversation, AMessageThatGetsNoReplyIsNoPartOfTheNextTurn) {
  LoggedConversation log;
  log.ask({"\1close"});
  log.ask({"\1query"}, 900 * ms);
  log.reply({"\1rows"}, ms);
  log.conversation.settle(log.now_ns + Conversation::silence_ns + 1);
  ASSERT_EQ(texts_of(log), (Texts{"socket"}));
  EXPECT_EQ(log.ended[0].end_ns - log.ended[0].begin_ns, ms);
}

TEST(Conversation, TwoStreamsThatCrossAreNoTurns) {
  LoggedConversation log;
  for (unsigned tick = 1; tick < 100; ++tick) {
    log.now_ns = 10 * ms * tick;
    if (tick % 7 == 0) log.ask({"\1beat"});
    if (tick % 3 == 0) log.reply({"\1price"});
  }
  log.close();
  EXPECT_TRUE(log.ended.empty());
  EXPECT_EQ(log.notes, std::vector{Unpaired::stream});
}

TEST(Conversation, APipelineThatIsNeverAnsweredIsBounded) {
  LoggedConversation log;
  for (size_t count = 0; count < 2 * Conversation::max_open_exchanges; ++count)
    log.ask({"*1\r\n$4\r\nPING\r\n"});
  EXPECT_TRUE(log.conversation.is_idle());
  EXPECT_EQ(log.notes, std::vector{Unpaired::too_many});
}

}  // namespace
}  // namespace weft::capture
