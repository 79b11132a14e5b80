#include "tenfold/server/metrics/endpoint.h"

#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <thread>
#include <utility>

// Boost 1.74 knows Clang's coroutines only by their old, experimental name.
#define BOOST_ASIO_HAS_CO_AWAIT 1
#define BOOST_ASIO_HAS_STD_COROUTINE 1

#include "boost/asio/co_spawn.hpp"
#include "boost/asio/detached.hpp"
#include "boost/asio/ip/tcp.hpp"
#include "boost/asio/ip/v6_only.hpp"
#include "boost/asio/steady_timer.hpp"
#include "boost/asio/use_awaitable.hpp"
#include "boost/beast/core/flat_buffer.hpp"
#include "boost/beast/core/tcp_stream.hpp"
#include "boost/beast/http.hpp"
#include "tenfold/core/status.h"

namespace tenfold::server {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using asio::use_awaitable;
using asio::ip::tcp;

constexpr std::chrono::seconds kLongestScrape(10);
// Further scrapers wait in the kernel's queue, and so take none of the server's descriptors.
constexpr int kMostScrapes = 8;

bool HasIpv6() {
  const int probe = socket(AF_INET6, SOCK_STREAM, 0);
  return probe >= 0 && close(probe) == 0;
}

// Throws boost::system::system_error.
tcp::acceptor Listen(asio::io_context& context, const std::string& address) {
  const size_t colon = address.rfind(':');
  std::string host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host == "localhost") host = "127.0.0.1";
  tcp::endpoint place = *tcp::resolver(context)
                             .resolve(host, address.substr(colon + 1), tcp::resolver::passive)
                             .begin();
  tcp::acceptor acceptor(context);
  if (host == "::" && !HasIpv6()) place = {tcp::v4(), place.port()};
  acceptor.open(place.protocol());
  if (place.address().is_v6()) acceptor.set_option(asio::ip::v6_only(false));
  acceptor.set_option(tcp::acceptor::reuse_address(true));
  acceptor.bind(place);
  acceptor.listen();
  return acceptor;
}

}  // namespace

struct Endpoint::Parts {
  asio::awaitable<void> AnswerOne() {
    beast::tcp_stream stream(co_await acceptor.async_accept(use_awaitable));
    stream.expires_after(kLongestScrape);
    beast::flat_buffer buffer;
    http::request<http::empty_body> request;
    co_await http::async_read(stream, buffer, request, use_awaitable);

    http::response<http::string_body> response(http::status::not_found, request.version());
    if (const auto target = request.target(); target.substr(0, target.find('?')) == "/metrics") {
      response.result(http::status::ok);
      response.set(http::field::content_type, "text/plain; version=0.0.4; charset=utf-8");
      if (request.method() != http::verb::head) response.body() = metrics();
    }
    response.keep_alive(false);
    response.prepare_payload();
    co_await http::async_write(stream, response, use_awaitable);
  }

  asio::awaitable<void> AnswerAll() {
    for (asio::steady_timer pause(context);; co_await pause.async_wait(use_awaitable)) {
      try {
        co_await AnswerOne();
      } catch (const boost::system::system_error&) {
        // The scraper has gone, or there is no descriptor to accept it with just now.
        pause.expires_after(std::chrono::milliseconds(50));
      }
    }
  }

  std::function<std::string()> metrics;
  asio::io_context context{/*concurrency_hint=*/1};
  tcp::acceptor acceptor{context};
  std::jthread thread = {};
};

absl::StatusOr<std::unique_ptr<Endpoint>> Endpoint::Start(const std::string& address,
                                                          std::function<std::string()> metrics) {
  auto parts = std::make_unique<Parts>(std::move(metrics));
  try {
    parts->acceptor = Listen(parts->context, address);
  } catch (const boost::system::system_error& error) {
    return absl::UnavailableError(
        absl::StrCat("cannot serve metrics on ", Quote(address), ": ", error.code().message()));
  }
  for (int i = 0; i < kMostScrapes; ++i) {
    asio::co_spawn(parts->context, parts->AnswerAll(), asio::detached);
  }
  parts->thread = std::jthread([&context = parts->context] { context.run(); });
  return std::unique_ptr<Endpoint>(new Endpoint(std::move(parts)));
}

Endpoint::Endpoint(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Endpoint::~Endpoint() { parts_->context.stop(); }

int Endpoint::port() const { return parts_->acceptor.local_endpoint().port(); }

}  // namespace tenfold::server
