# Types that several resources use. docs/schema.md explains the format.
includes: [api/group.h, base/time.h, http/download.h, kube/selector.h, net/address.h]

columns:
  Ready: {type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
  Reason: {type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
  Age: {type: date, jsonPath: .metadata.creationTimestamp}

types:
  int64: {type: integer, format: int64, cpp: int64_t}
  Time: {type: string, format: date-time, cpp: WallTime, codec: time}
  Seconds: {type: integer, minimum: 1, maximum: 31536000, cpp: Duration, codec: seconds}
  Port: {type: integer, minimum: 1, maximum: 65535, cpp: uint16_t}
  Asn: {type: int64, minimum: 1, maximum: 4294967294, cpp: uint32_t}
  Vni: {type: integer, minimum: 1, maximum: 16777215, cpp: Vni, codec: vni}
  Mtu: {type: integer, minimum: @min_mtu@, maximum: @max_mtu@, default: 1500, cpp: unsigned}
  Ip: {type: string, cpp: Ip}
  Ip4: {type: string, format: ipv4, cpp: Ip4}
  Prefix: {type: string, cpp: Prefix}
  Mac: {type: string, cpp: Mac}
  # An object that Nimbus passes on, and so keeps as text.
  JsonText: {type: object, cpp: std::string, codec: json_text, opaque: true}

  Address:
    type: Ip
    maxLength: 45
    rules:
      - rule: isIP(self)
        message: not an IP address; write one such as 10.0.0.53

  MaskedPrefix:
    type: Prefix
    maxLength: 43
    rules:
      - rule: isCIDR(self)
        message: not a prefix; write one such as 10.0.0.0/24 or fd00::/56
      - rule: "!isCIDR(self) || cidr(self) == cidr(self).masked()"
        message: has host bits set; clear them, as in 10.0.0.0/24

  # One that a VPC may have.
  UsablePrefix:
    type: MaskedPrefix
    rules:
      - rule: >-
          !isCIDR(self) || !(cidr('100.64.0.0/10').containsCIDR(self)
          || cidr(self).containsIP('100.64.0.0'))
        message: 100.64.0.0/10 is reserved for the platform; choose a range outside it
      - rule: >-
          !isCIDR(self) || ['0.0.0.0/8', '127.0.0.0/8', '169.254.0.0/16', '224.0.0.0/3',
          '::/80', 'fe80::/10', 'ff00::/8'].all(r,
          !cidr(r).containsCIDR(self) && !cidr(self).containsIP(cidr(r).ip()))
        message: >-
          overlaps a loopback, link-local, multicast or reserved range; choose a unicast one such as
          10.0.0.0/16

  ObjectName:
    type: string
    rules:
      - rule: self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')
        message: not an object's name; use lower-case letters, digits, '-' and '.'

  LabelValue: {type: string, maxLength: 63, pattern: '^([A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?)?$'}

  ZoneName:
    description: The Zone that it is in, such as US-EAST-04A. Only its letters' case can be changed.
    type: string
    maxLength: 63
    rules:
      - rule: self.matches('^[A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?$')
        message: not a Zone's name; use letters, digits and '-', as in US-EAST-04A
      - rule: self.lowerAscii() == oldSelf.lowerAscii()
        message: cannot be changed; delete this object and create it in the other Zone

  Url:
    type: string
    maxLength: 2048
    rules:
      - rule: self.matches('^https?://[!-~]+$')
        message: not a URL; write one that starts with http:// or https://

  NamespacedName:
    cpp: Name
    fields:
      namespace: {type: string, required: true, member: namespace_name, description: Its namespace.}
      name: {type: string, required: true, description: Its name.}

  Artifact:
    cpp: http::Artifact
    afterRead: check_digest
    fields:
      url: {type: Url, required: true, description: "Where it is fetched from, over the out-of-band network."}
      sha256:
        description: Its digest, as sha256sum prints it.
        type: string
        required: true
        maxLength: 64
        rules:
          - rule: self.matches('^[0-9a-f]{64}$')
            message: not a digest; write 64 hexadecimal digits in lower case

  # A Ready condition without its time or generation.
  Readiness:
    cpp: Ready
    fields:
      ready: {type: boolean, always: true, member: ok, description: Whether all is well with it.}
      reason: {type: string, description: "Why, in one word."}
      message: {type: string, description: "Why, for people."}

  # The rest are Kubernetes' own types, which src/kube reads.

  LabelSelector:
    cpp: kube::Selector
    codec: selector
    readOnly: true
    fields:
      matchLabels:
        type: map<string>
        maxProperties: 64
        items: {maxLength: 63}
      matchExpressions:
        description: Conditions that its labels must meet.
        type: list<object>
        maxItems: 64
        items:
          rules:
            - rule: has(self.values) == (self.operator in ['In', 'NotIn'])
              message: In and NotIn need values, and the other operators take none
          fields:
            key: {type: string, required: true, maxLength: 317, description: A label's key.}
            operator: {type: string, required: true, enum: [In, NotIn, Exists, DoesNotExist], description: How the label is tested.}
            values: {type: list<string>, minItems: 1, maxItems: 64, items: {maxLength: 63}, description: For In and NotIn.}

  Conditions:
    description: Holds the Ready condition, whose message says what is wrong and what to do.
    type: list<object>
    maxItems: 8
    keys: [type]
    cpp: Ready
    member: ready
    parentCodec: ready_condition
    items:
      fields:
        type: {type: string, required: true, description: The kind of condition.}
        status: {type: string, required: true, enum: ["True", "False", Unknown], description: Whether it holds.}
        reason: {type: string, description: "Why, in one word."}
        message: {type: string, description: "Why, for people."}
        observedGeneration: {type: int64, description: The generation it is about.}
        lastTransitionTime: {type: Time, description: When status last changed.}

  # For the kinds whose status is their Ready condition alone.
  ReadyStatus:
    description: What has been observed.
    fields:
      conditions: {type: Conditions}
