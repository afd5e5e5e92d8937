# For the lab: a new BIOS. Its web server has any version of any component, and an image is only
#   printf 'Nimbus lab firmware\nBIOS\n2.0\n'
apiVersion: nimbus.dev/v1alpha1
kind: FirmwareBaseline
metadata: {name: lab}
spec:
  maxUnavailable: 2
  components:
    - target: Host
      id: BMC
      version: "1.0"
      activation: BMCRestart
      image:
        url: http://192.168.0.1:8080/firmware/BMC/1.0
        sha256: a20a7fe1316f15b3618c5fec44b16eac93aceed2b2d71aa151bc2e38af880510
    - target: Host
      id: BIOS
      version: "2.0"
      image:
        url: http://192.168.0.1:8080/firmware/BIOS/2.0
        sha256: 2e780e840e5aba890c9a1d6e526039fd5bb9b4a85e34cdb13f6c93bd6dd3e869
    - target: DPU
      id: BMC_Firmware
      version: "1.0"
      activation: BMCRestart
      image:
        url: http://192.168.0.1:8080/firmware/BMC_Firmware/1.0
        sha256: d4fb33b13fe5da871dc55f7a4771477410f58acbae85507c4165e9b260e47577
    - target: DPU
      id: DPU_NIC
      version: "1.0"
      image:
        url: http://192.168.0.1:8080/firmware/DPU_NIC/1.0
        sha256: 29f4bfe7e037e1278030a035749528529fd11eb916fa81fdfac010352ebd5cba
    - target: DPU
      id: DPU_OS
      version: "1.0"
      image:
        url: http://192.168.0.1:8080/firmware/DPU_OS/1.0
        sha256: f962b063d5e7b4e0a860127d4310e78cbb9fd5d618dd80bb204831ad0419990c
