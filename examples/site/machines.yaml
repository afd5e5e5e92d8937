# Five racks of eight servers. Each takes what it shares with the first by a YAML merge key.
apiVersion: v1
kind: List
items:
  - <<: &machine {apiVersion: nimbus.dev/v1alpha1, kind: Machine}
    metadata: {name: rack-1-slot-1}
    spec:
      <<: &h100 {zone: US-EAST-04A, instanceType: gd-8xh100ib-i128}
      topology: &rack-1 {rack: "1"}
      bmc: {address: 10.255.1.1, secret: bmcs}
      dpus: [{name: rack-1-slot-1-dpu, bmc: {address: 10.255.1.101, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:01:01:00"}]}]
  - <<: *machine
    metadata: {name: rack-1-slot-2}
    spec:
      <<: *h100
      topology: *rack-1
      bmc: {address: 10.255.1.2, secret: bmcs}
      dpus: [{name: rack-1-slot-2-dpu, bmc: {address: 10.255.1.102, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:01:02:00"}]}]
  - <<: *machine
    metadata: {name: rack-1-slot-3}
    spec:
      <<: *h100
      topology: *rack-1
      bmc: {address: 10.255.1.3, secret: bmcs}
      dpus: [{name: rack-1-slot-3-dpu, bmc: {address: 10.255.1.103, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:01:03:00"}]}]
  - <<: *machine
    metadata: {name: rack-1-slot-4}
    spec:
      <<: *h100
      topology: *rack-1
      bmc: {address: 10.255.1.4, secret: bmcs}
      dpus: [{name: rack-1-slot-4-dpu, bmc: {address: 10.255.1.104, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:01:04:00"}]}]
  - <<: *machine
    metadata: {name: rack-1-slot-5}
    spec:
      <<: *h100
      topology: *rack-1
      bmc: {address: 10.255.1.5, secret: bmcs}
      dpus: [{name: rack-1-slot-5-dpu, bmc: {address: 10.255.1.105, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:01:05:00"}]}]
  - <<: *machine
    metadata: {name: rack-1-slot-6}
    spec:
      <<: *h100
      topology: *rack-1
      bmc: {address: 10.255.1.6, secret: bmcs}
      dpus: [{name: rack-1-slot-6-dpu, bmc: {address: 10.255.1.106, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:01:06:00"}]}]
  - <<: *machine
    metadata: {name: rack-1-slot-7}
    spec:
      <<: *h100
      topology: *rack-1
      bmc: {address: 10.255.1.7, secret: bmcs}
      dpus: [{name: rack-1-slot-7-dpu, bmc: {address: 10.255.1.107, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:01:07:00"}]}]
  - <<: *machine
    metadata: {name: rack-1-slot-8}
    spec:
      <<: *h100
      topology: *rack-1
      bmc: {address: 10.255.1.8, secret: bmcs}
      dpus: [{name: rack-1-slot-8-dpu, bmc: {address: 10.255.1.108, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:01:08:00"}]}]
  - <<: *machine
    metadata: {name: rack-2-slot-1}
    spec:
      <<: *h100
      topology: &rack-2 {rack: "2"}
      bmc: {address: 10.255.2.1, secret: bmcs}
      dpus: [{name: rack-2-slot-1-dpu, bmc: {address: 10.255.2.101, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:02:01:00"}]}]
  - <<: *machine
    metadata: {name: rack-2-slot-2}
    spec:
      <<: *h100
      topology: *rack-2
      bmc: {address: 10.255.2.2, secret: bmcs}
      dpus: [{name: rack-2-slot-2-dpu, bmc: {address: 10.255.2.102, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:02:02:00"}]}]
  - <<: *machine
    metadata: {name: rack-2-slot-3}
    spec:
      <<: *h100
      topology: *rack-2
      bmc: {address: 10.255.2.3, secret: bmcs}
      dpus: [{name: rack-2-slot-3-dpu, bmc: {address: 10.255.2.103, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:02:03:00"}]}]
  - <<: *machine
    metadata: {name: rack-2-slot-4}
    spec:
      <<: *h100
      topology: *rack-2
      bmc: {address: 10.255.2.4, secret: bmcs}
      dpus: [{name: rack-2-slot-4-dpu, bmc: {address: 10.255.2.104, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:02:04:00"}]}]
  - <<: *machine
    metadata: {name: rack-2-slot-5}
    spec:
      <<: *h100
      topology: *rack-2
      bmc: {address: 10.255.2.5, secret: bmcs}
      dpus: [{name: rack-2-slot-5-dpu, bmc: {address: 10.255.2.105, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:02:05:00"}]}]
  - <<: *machine
    metadata: {name: rack-2-slot-6}
    spec:
      <<: *h100
      topology: *rack-2
      bmc: {address: 10.255.2.6, secret: bmcs}
      dpus: [{name: rack-2-slot-6-dpu, bmc: {address: 10.255.2.106, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:02:06:00"}]}]
  - <<: *machine
    metadata: {name: rack-2-slot-7}
    spec:
      <<: *h100
      topology: *rack-2
      bmc: {address: 10.255.2.7, secret: bmcs}
      dpus: [{name: rack-2-slot-7-dpu, bmc: {address: 10.255.2.107, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:02:07:00"}]}]
  - <<: *machine
    metadata: {name: rack-2-slot-8}
    spec:
      <<: *h100
      topology: *rack-2
      bmc: {address: 10.255.2.8, secret: bmcs}
      dpus: [{name: rack-2-slot-8-dpu, bmc: {address: 10.255.2.108, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:02:08:00"}]}]
  - <<: *machine
    metadata: {name: rack-3-slot-1}
    spec:
      <<: *h100
      topology: &rack-3 {rack: "3"}
      bmc: {address: 10.255.3.1, secret: bmcs}
      dpus: [{name: rack-3-slot-1-dpu, bmc: {address: 10.255.3.101, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:03:01:00"}]}]
  - <<: *machine
    metadata: {name: rack-3-slot-2}
    spec:
      <<: *h100
      topology: *rack-3
      bmc: {address: 10.255.3.2, secret: bmcs}
      dpus: [{name: rack-3-slot-2-dpu, bmc: {address: 10.255.3.102, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:03:02:00"}]}]
  - <<: *machine
    metadata: {name: rack-3-slot-3}
    spec:
      <<: *h100
      topology: *rack-3
      bmc: {address: 10.255.3.3, secret: bmcs}
      dpus: [{name: rack-3-slot-3-dpu, bmc: {address: 10.255.3.103, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:03:03:00"}]}]
  - <<: *machine
    metadata: {name: rack-3-slot-4}
    spec:
      <<: *h100
      topology: *rack-3
      bmc: {address: 10.255.3.4, secret: bmcs}
      dpus: [{name: rack-3-slot-4-dpu, bmc: {address: 10.255.3.104, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:03:04:00"}]}]
  - <<: *machine
    metadata: {name: rack-3-slot-5}
    spec:
      <<: *h100
      topology: *rack-3
      bmc: {address: 10.255.3.5, secret: bmcs}
      dpus: [{name: rack-3-slot-5-dpu, bmc: {address: 10.255.3.105, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:03:05:00"}]}]
  - <<: *machine
    metadata: {name: rack-3-slot-6}
    spec:
      <<: *h100
      topology: *rack-3
      bmc: {address: 10.255.3.6, secret: bmcs}
      dpus: [{name: rack-3-slot-6-dpu, bmc: {address: 10.255.3.106, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:03:06:00"}]}]
  - <<: *machine
    metadata: {name: rack-3-slot-7}
    spec:
      <<: *h100
      topology: *rack-3
      bmc: {address: 10.255.3.7, secret: bmcs}
      dpus: [{name: rack-3-slot-7-dpu, bmc: {address: 10.255.3.107, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:03:07:00"}]}]
  - <<: *machine
    metadata: {name: rack-3-slot-8}
    spec:
      <<: *h100
      topology: *rack-3
      bmc: {address: 10.255.3.8, secret: bmcs}
      dpus: [{name: rack-3-slot-8-dpu, bmc: {address: 10.255.3.108, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:03:08:00"}]}]
  - <<: *machine
    metadata: {name: rack-4-slot-1}
    spec:
      <<: *h100
      topology: &rack-4 {rack: "4"}
      bmc: {address: 10.255.4.1, secret: bmcs}
      dpus: [{name: rack-4-slot-1-dpu, bmc: {address: 10.255.4.101, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:04:01:00"}]}]
  - <<: *machine
    metadata: {name: rack-4-slot-2}
    spec:
      <<: *h100
      topology: *rack-4
      bmc: {address: 10.255.4.2, secret: bmcs}
      dpus: [{name: rack-4-slot-2-dpu, bmc: {address: 10.255.4.102, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:04:02:00"}]}]
  - <<: *machine
    metadata: {name: rack-4-slot-3}
    spec:
      <<: *h100
      topology: *rack-4
      bmc: {address: 10.255.4.3, secret: bmcs}
      dpus: [{name: rack-4-slot-3-dpu, bmc: {address: 10.255.4.103, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:04:03:00"}]}]
  - <<: *machine
    metadata: {name: rack-4-slot-4}
    spec:
      <<: *h100
      topology: *rack-4
      bmc: {address: 10.255.4.4, secret: bmcs}
      dpus: [{name: rack-4-slot-4-dpu, bmc: {address: 10.255.4.104, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:04:04:00"}]}]
  - <<: *machine
    metadata: {name: rack-4-slot-5}
    spec:
      <<: *h100
      topology: *rack-4
      bmc: {address: 10.255.4.5, secret: bmcs}
      dpus: [{name: rack-4-slot-5-dpu, bmc: {address: 10.255.4.105, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:04:05:00"}]}]
  - <<: *machine
    metadata: {name: rack-4-slot-6}
    spec:
      <<: *h100
      topology: *rack-4
      bmc: {address: 10.255.4.6, secret: bmcs}
      dpus: [{name: rack-4-slot-6-dpu, bmc: {address: 10.255.4.106, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:04:06:00"}]}]
  - <<: *machine
    metadata: {name: rack-4-slot-7}
    spec:
      <<: *h100
      topology: *rack-4
      bmc: {address: 10.255.4.7, secret: bmcs}
      dpus: [{name: rack-4-slot-7-dpu, bmc: {address: 10.255.4.107, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:04:07:00"}]}]
  - <<: *machine
    metadata: {name: rack-4-slot-8}
    spec:
      <<: *h100
      topology: *rack-4
      bmc: {address: 10.255.4.8, secret: bmcs}
      dpus: [{name: rack-4-slot-8-dpu, bmc: {address: 10.255.4.108, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:04:08:00"}]}]
  - <<: *machine
    metadata: {name: rack-5-slot-1}
    spec:
      <<: *h100
      topology: &rack-5 {rack: "5"}
      bmc: {address: 10.255.5.1, secret: bmcs}
      dpus: [{name: rack-5-slot-1-dpu, bmc: {address: 10.255.5.101, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:05:01:00"}]}]
  - <<: *machine
    metadata: {name: rack-5-slot-2}
    spec:
      <<: *h100
      topology: *rack-5
      bmc: {address: 10.255.5.2, secret: bmcs}
      dpus: [{name: rack-5-slot-2-dpu, bmc: {address: 10.255.5.102, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:05:02:00"}]}]
  - <<: *machine
    metadata: {name: rack-5-slot-3}
    spec:
      <<: *h100
      topology: *rack-5
      bmc: {address: 10.255.5.3, secret: bmcs}
      dpus: [{name: rack-5-slot-3-dpu, bmc: {address: 10.255.5.103, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:05:03:00"}]}]
  - <<: *machine
    metadata: {name: rack-5-slot-4}
    spec:
      <<: *h100
      topology: *rack-5
      bmc: {address: 10.255.5.4, secret: bmcs}
      dpus: [{name: rack-5-slot-4-dpu, bmc: {address: 10.255.5.104, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:05:04:00"}]}]
  - <<: *machine
    metadata: {name: rack-5-slot-5}
    spec:
      <<: *h100
      topology: *rack-5
      bmc: {address: 10.255.5.5, secret: bmcs}
      dpus: [{name: rack-5-slot-5-dpu, bmc: {address: 10.255.5.105, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:05:05:00"}]}]
  - <<: *machine
    metadata: {name: rack-5-slot-6}
    spec:
      <<: *h100
      topology: *rack-5
      bmc: {address: 10.255.5.6, secret: bmcs}
      dpus: [{name: rack-5-slot-6-dpu, bmc: {address: 10.255.5.106, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:05:06:00"}]}]
  - <<: *machine
    metadata: {name: rack-5-slot-7}
    spec:
      <<: *h100
      topology: *rack-5
      bmc: {address: 10.255.5.7, secret: bmcs}
      dpus: [{name: rack-5-slot-7-dpu, bmc: {address: 10.255.5.107, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:05:07:00"}]}]
  - <<: *machine
    metadata: {name: rack-5-slot-8}
    spec:
      <<: *h100
      topology: *rack-5
      bmc: {address: 10.255.5.8, secret: bmcs}
      dpus: [{name: rack-5-slot-8-dpu, bmc: {address: 10.255.5.108, secret: bmcs}, interfaces: [{name: eth0, mac: "02:00:00:05:08:00"}]}]
