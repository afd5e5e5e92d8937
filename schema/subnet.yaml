# What a subnet manager says of its InfiniBand subnet, and is asked to change. These are also the
# bodies of the calls to nimbus-fabric-agent. None of it is stored.
uses: [fabric]

types:
  SubnetSwitch:
    fields:
      guid: {type: Guid, required: true}
      name: {type: string}
      peers: {type: list<Guid>, description: The switches that it has links to.}

  SubnetLink:
    description: A link that is up between a switch and an adapter.
    fields:
      place: {type: SwitchPort, embed: true}
      guid: {type: Guid, description: What the adapter says that it is; none if it does not answer.}
      lid: {type: integer}
      active: {type: boolean, member: is_active, description: "Until the manager has set it up, it carries no data."}
      gbps: {type: integer}
      downs: {type: integer, description: "The switch's count of the times that it has gone down, if that is known."}
      pkeys: {type: list<PKey>, description: "The adapter's table. Of its empty entries, only index 0 is listed."}
      switchPkeys: {type: list<PKey>, description: The keys that the switch lets through.}

  SubnetPartition::Member:
    ordered: true
    fields:
      guid: {type: Guid, required: true}
      index0: {type: boolean, member: is_at_index0, description: "Whether the key is first in its table, where NCCL looks."}
      limited: {type: boolean, member: is_limited}

  SubnetPartition:
    description: A partition, as the manager is configured.
    fields:
      pkey: {type: PKey, required: true}
      name: {type: string}
      members: {type: list<SubnetPartition::Member>, description: In order.}
    declarations: |
      static constexpr const char* prefix = "nimbus-";
      static std::string name_for(const std::string& vpc_uid);

  Subnet:
    fields:
      reading: {type: string, description: "Names this reading. A change must be based on the latest, so a deposed controller's is refused."}
      settled: {type: boolean, member: is_settled, description: Whether the manager has taken up its present configuration.}
      hazards: {type: list<string>, description: "Each setting that lets a tenant escape its partitions, and what to set."}
      switches: {type: list<SubnetSwitch>}
      links: {type: list<SubnetLink>}
      disabled: {type: list<SwitchPort>}
      partitions: {type: list<SubnetPartition>}

  SubnetChange:
    fields:
      reading: {type: string}
      partitions: {type: list<SubnetPartition>, maxItems: @max_partitions@, description: "All that are Nimbus's, even those with no members."}
      disable: {type: list<SwitchPort>}
      enable: {type: list<SwitchPort>}
