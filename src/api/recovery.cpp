#include "api/recovery.h"

#include "base/json.h"

namespace nimbus::api {

Recovery Recovery::read(const Field& object) {
  const Field status = object["status"];
  Recovery recovery{.meta = Meta::read(object)};
  recovery.spec.proceed = object["spec"]["proceed"].value_or(false);
  recovery.spec.holders = object["spec"]["holders"].texts();
  recovery.status.ready = Ready::read(status);
  recovery.status.silent_dpus = status["silentDpus"].list<std::string>();
  recovery.status.doubtful_machines = status["doubtfulMachines"].texts();
  return recovery;
}

Json Recovery::Status::to_json() const {
  return {{"silentDpus", silent_dpus}, {"doubtfulMachines", doubtful_machines}};
}

}  // namespace nimbus::api
