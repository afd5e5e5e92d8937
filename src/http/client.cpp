#include "http/client.h"

#include <mutex>

#include "http/transfer.h"

namespace nimbus::http {

// A multi handle keeps a connection open between requests, and lets another thread interrupt one.
using Multi = Owned<CURLM, curl_multi_cleanup>;

struct Client::Pool {
  std::mutex mutex;
  std::vector<Multi> idle;

  Multi take() {
    const std::scoped_lock lock(mutex);
    if (idle.empty()) return Multi(curl_multi_init());
    Multi multi = std::move(idle.back());
    idle.pop_back();
    return multi;
  }

  void give_back(Multi multi) {
    const std::scoped_lock lock(mutex);
    idle.push_back(std::move(multi));
  }
};

Client::Client() : pool_(std::make_shared<Pool>()) { curl_global_init(CURL_GLOBAL_DEFAULT); }

Response Client::operator()(const Request& request) const {
  Multi multi = pool_->take();
  Response response;
  {
    Transfer transfer(request);
    transfer.join(multi.get());
    const std::stop_callback interrupt(request.stop, [&] { curl_multi_wakeup(multi.get()); });
    for (int running = 0; transfer.read(); Transfer::collect(multi.get())) {
      curl_multi_poll(multi.get(), nullptr, 0, 60'000, nullptr);
      curl_multi_perform(multi.get(), &running);
    }
    response = transfer.finish();
  }
  pool_->give_back(std::move(multi));
  return response;
}

}  // namespace nimbus::http
