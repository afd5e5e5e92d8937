// A host's serial port, and its BMC's Serial over LAN, which is OpenIPMI's simulator.
//
//   host ── Unix socket ──▶ SerialPort ◀── TCP ── ipmi_sim ◀── RMCP+ ── ipmitool
#pragma once

#include <memory>
#include <thread>

#include "base/process.h"
#include "net/tcp.h"

namespace nimbus::lab {

// In the BMC. Like a real one, it drops what no one is listening to.
class SerialPort {
 public:
  SerialPort(int machine, std::string address);

  // Starts the simulator, or starts it again if that is not the password that it has.
  void serve_with(const std::string& password);

 private:
  void carry(const std::stop_token& stop) const;

  std::string address_;
  std::string directory_;
  std::string password_;
  Fd for_host_;
  Fd for_simulator_ = listen_tcp({loopback, 0});
  std::unique_ptr<Child> simulator_;
  std::jthread thread_;
};

// In a host that is not a VM: from now on, its output goes to its serial port too. Returns the
// port, or nothing if its BMC is down.
Fd copy_output_to_serial_port();

}  // namespace nimbus::lab
