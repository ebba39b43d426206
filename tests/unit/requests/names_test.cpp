#include <gtest/gtest.h>

#include <algorithm>

#include "capture/commands/secrets.hpp"
#include "spans/request_names.hpp"

namespace weft {
namespace {

TEST(RequestNames, NumbersAndIdsAreFolded) {
  const std::pair<const char*, const char*> cases[] = {
      {"GET /users/42/orders/7", "GET /users/{id}/orders/{id}"},
      {"GET /v2/oauth2/s3", "GET /v2/oauth2/s3"},
      {"GET /a/123e4567-e89b-12d3-a456-426614174000/", "GET /a/{id}/"},
      {"GET /blobs/9fceb02d0ae598e95dc9.tar.gz", "GET /blobs/{id}.tar.gz"},
      {"GET /order-7/user12/aB3xK9mQ2pLz", "GET /order-{id}/user{id}/{id}"},
      {"GET /feed/facade//", "GET /feed/facade//"},
      {"GET /wiki/New%20York/%E6%9D%B1%E4%BA%AC", "GET /wiki/New%20York/%E6%9D%B1%E4%BA%AC"},
      {"GET /report%202024/tags%2f17", "GET /report%20{id}/tags%2f{id}"},
      {"GET /sale/50%/%7", "GET /sale/{id}%/%{id}"},
      {"SELECT", "SELECT"}};
  for (const auto& [request, folded] : cases) EXPECT_EQ(spans::fold_request_name(request), folded);
}

TEST(RequestNames, AreBounded) {
  spans::RequestNames names;
  std::string path = "GET /";
  for (size_t count = 0; count < 2 * spans::RequestNames::max_names; ++count) names.number_of(path += 'x');
  EXPECT_EQ(names.size(), spans::RequestNames::max_names + 1);
  EXPECT_EQ(names[names.number_of("GET /new")], "(other)");
  EXPECT_EQ(names.number_of("GET /x"), 0U);
}

/// The arguments are divided by '|'.
std::string masked(std::string arguments) {
  const char* const environment[] = {"PWD=/home/somebody", "API_KEY=from-environment", nullptr};
  std::ranges::replace(arguments, '|', '\0');
  return capture::SecretMasker(environment).command_line(arguments);
}

TEST(SecretMasker, MasksWhatLooksLikeASecret) {
  const std::pair<const char*, const char*> cases[] = {
      {"tool|--password=a b|--api-key|abc|--verbose", "tool --password=*** --api-key *** --verbose"},
      {"make|DB_PASS=abc|-DaccessToken=abc|--env=SECRET=abc",
       "make DB_PASS=*** -DaccessToken=*** --env=SECRET=***"},
      {"curl|-H|Authorization: Bearer abc|-u|me:abc", "curl -H 'Authorization: ***' -u ***"},
      {"git|clone|https://abc@host/a.git|redis://:a/b@host",
       "git clone https://***@host/a.git redis://:***@host"},
      {"psql|host=here password=abc user=me", "psql 'host=here password=*** user=me'"},
      {"sh|-c|cd a && mysql -pabc; curl -H \"X-Api-Key: a b\" --token 'a b' x",
       "sh -c 'cd a && mysql -p***; curl -H \"X-Api-Key: ***\" --token *** x'"},
      {"post|{\"user\":\"me\",\"password\":\"abc\"}", "post '{\"user\":\"me\",\"password\":\"***\"}'"},
      {"curl|-d|user=me&pass=abc&b=c", "curl -d 'user=me&pass=***&b=c'"},
      {"wget|--header=Authorization: Bearer abc", "wget '--header=Authorization: ***'"},
      {"git|-c|http.extraheader=Authorization: Basic abc", "git -c 'http.extraheader=Authorization: ***'"},
      {"sudo|-u|bob|timeout|5|/bin/mysqldump|-uapp|-pabc|-p|db",
       "sudo -u bob timeout 5 /bin/mysqldump -uapp -p*** -p db"},
      {"ssh|host|redis-cli|-a|abc", "ssh host redis-cli -a ***"},
      {"sh|-c|set -e\nmysql -pabc", "sh -c 'set -e\nmysql -p***'"},
      {"curl|-su|me:abc|-ume:abc|--user|me:abc", "curl -su *** -u*** --user ***"},
      {"7z|x|-pabc|a.7z", "7z x -p*** a.7z"},
      {"curl|host:80/in?password=abc|http://me:abc@h/?q=\"x\"",
       "curl host:80/in?password=*** http://me:***@h/?***"},
      {"tool|ghp_0123456789abcdef|a-from-environment", "tool *** a-***"},
      {"tool|--secret|twice-given|twice-given", "tool --secret *** ***"}};
  for (const auto& [arguments, line] : cases) EXPECT_EQ(masked(arguments), line);
}

TEST(SecretMasker, LeavesAnyMixOfSeparatorsAsItIs) {
  EXPECT_EQ(masked("sed|s/a=\"b\"/c/|a:b=\"x\""), "sed 's/a=\"b\"/c/' 'a:b=\"x\"'");
  constexpr std::string_view letters = "a=:\" /-";
  for (size_t number = 0; number < 7 * 7 * 7 * 7 * 7; ++number) {
    std::string word = "\"";
    for (size_t rest = number; word.size() < 6; rest /= letters.size())
      word.insert(0, 1, letters[rest % letters.size()]);
    ASSERT_EQ(masked(word), "'" + word + "'");
  }
}

TEST(SecretMasker, LeavesOtherArgumentsAlone) {
  for (const std::string line :
       {"cc -O2 -c tokenizer.c -o /home/somebody/key.o", "cc mysql.c -pthread", "mkdir -p a/b",
        "ssh -p 22 host", "tool --key-file a.pem --no-auth x --token --verbose", "curl http://host/a@b"}) {
    std::string arguments = line;
    std::ranges::replace(arguments, ' ', '|');
    EXPECT_EQ(masked(arguments), line);
  }
}

}  // namespace
}  // namespace weft
