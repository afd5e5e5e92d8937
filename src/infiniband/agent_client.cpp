// OpenSM, by way of nimbus-fabric-agent.
#include "base/json.h"
#include "infiniband/manager.h"

namespace nimbus::infiniband {
namespace {

class AgentClient final : public Manager {
 public:
  explicit AgentClient(Endpoint endpoint) : endpoint_(std::move(endpoint)) {}

  api::Subnet read(const std::stop_token& stop) override {
    api::Subnet subnet;
    endpoint_.get("/v1/subnet", stop, [&](const Field& body) { subnet = api::Subnet::read(body); });
    return subnet;
  }

  void change(const api::SubnetChange& change, const std::stop_token& stop) override {
    endpoint_.call("POST", "/v1/subnet", change.to_json(), stop);
  }

 private:
  Endpoint endpoint_;
};

}  // namespace

std::unique_ptr<Manager> make_agent_client(Endpoint endpoint) {
  return std::make_unique<AgentClient>(std::move(endpoint));
}

}  // namespace nimbus::infiniband
