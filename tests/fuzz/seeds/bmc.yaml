# A BMC's replies, by path. See redfish.cpp for the keys that start with a "!".
/redfish/v1:
  Systems: {"@odata.id": /systems}
  Chassis: {"@odata.id": /chassis}
  UpdateService: {"@odata.id": /updates}
  Tasks: {"@odata.id": /task-service}
  Links: {Sessions: {"@odata.id": /sessions}}
/sessions: {"!status": 201, "!location": /sessions/1}
/systems: {Members: [], Members@odata.nextLink: /systems/2}
/systems/2: {Members: [{"@odata.id": /system}]}
/system:
  "@odata.id": /system
  PowerState: "On"
  SerialNumber: "1"
  BootProgress: {LastState: OSRunning}
  Boot: {BootSourceOverrideTarget: None}
  Bios: {"@odata.id": /bios}
  SecureBoot: {"@odata.id": /secure-boot}
  Storage: {"@odata.id": /storage}
  Oem: {Nvidia: {"@odata.id": /nvidia}}
  Links: {ManagedBy: [{"@odata.id": /manager}]}
  Actions: {"#ComputerSystem.Reset": {target: /accepted}}
/bios:
  Attributes: {Emmc Wipe: false, NvmeWipe: false, Name: text}
  "@Redfish.Settings": {SettingsObject: {"@odata.id": /pending}}
/pending: {Attributes: {Name: other}}
/secure-boot: {SecureBootCurrentBoot: Disabled, SecureBootEnable: false}
/nvidia:
  Mode: DpuMode
  HostRshim: Enabled
  Actions: {"#Mode.Set": {target: /accepted}, "#HostRshim.Set": {target: /accepted}}
/storage: {Members: [{"@odata.id": /controller}]}
/controller: {Drives: [{"@odata.id": /drive}]}
/drive: {SerialNumber: "2", Actions: {"#Drive.SecureErase": {target: /task}}}
/chassis: {Members: [{"@odata.id": /box}]}
/box: {Id: box, Thermal: {"@odata.id": /thermal}, Status: {State: Enabled, Health: OK}}
/thermal:
  Temperatures: [{Name: t, ReadingCelsius: 9, Status: {Health: Critical, Conditions: [{Message: m}]}}]
/manager:
  LastResetTime: "1"
  Oem: {Nvidia: {"@odata.id": /nvidia}, OpenBmc: {Certificates: {"@odata.id": /tasks}}}
  Actions: {"#Manager.Reset": {target: /refused}}
/updates:
  MultipartHttpPushUri: /task
  FirmwareInventory: {"@odata.id": /firmware}
  Actions: {"#UpdateService.SimpleUpdate": {target: /accepted}}
/firmware: {Members: [{"@odata.id": /firmware/bmc}]}
/firmware/bmc: {Id: Installed-1__BMC, Version: "1"}
/task-service: {Tasks: {"@odata.id": /tasks}}
/tasks: {Members: [{"@odata.id": /task}]}
/task: {"@odata.id": /task, TaskState: Completed, TaskStatus: OK, Messages: [{Message: done}]}
/accepted: {"!status": 202, "!location": "https://elsewhere/redfish/v1/task/Monitor"}
/refused: {"!status": 400, error: {message: m, "@Message.ExtendedInfo": [{Message: "no"}]}}
