// Each limit that a resource's schema shares with the code that writes or reads it.
//
// The build puts these numbers in place of @name@ in schema/ and deploy/, so each must be a plain
// number on one line.
#pragma once

#include <cstddef>

namespace nimbus::limits {

// A DPU.
inline constexpr size_t max_uplinks = 8;
inline constexpr size_t max_host_ports = 24;  // Also of attachments, with those on VLANs.
inline constexpr unsigned max_workers = 64;
inline constexpr unsigned max_cpu = 1023;
inline constexpr unsigned min_flows = 1024;
inline constexpr unsigned max_flows = 16777216;
inline constexpr unsigned min_replies_per_second = 10;
inline constexpr unsigned max_replies_per_second = 100000;
inline constexpr size_t max_nat_addresses = 384;
inline constexpr size_t max_public_keys = 2;
inline constexpr size_t max_probe_answers = 32;
inline constexpr size_t max_answer_bytes = 65536;
inline constexpr size_t max_key_digests = 4096;
inline constexpr size_t max_upgrade_id = 64;
inline constexpr size_t max_problem_bytes = 1000;
inline constexpr unsigned max_pause_microseconds = 4294967295;

// A Zone.
inline constexpr unsigned min_mtu = 1280;
inline constexpr unsigned max_mtu = 9000;
inline constexpr unsigned min_lease_seconds = 20;
inline constexpr unsigned max_lease_seconds = 31536000;
inline constexpr unsigned max_nat_ports = 64512;
inline constexpr size_t max_nat_holders = 64;  // Of one address.
inline constexpr size_t max_service_endpoints = 64;

// A VPC.
inline constexpr size_t max_vpc_prefixes = 64;
inline constexpr size_t max_host_prefixes = 16;
inline constexpr size_t max_prefixes_of_host_prefix = 4;
inline constexpr size_t max_public_prefixes = 64;
inline constexpr size_t max_dns_servers = 8;
inline constexpr size_t max_search_domains = 8;
inline constexpr size_t max_search_bytes = 512;
inline constexpr size_t max_peerings = 128;
inline constexpr size_t max_exported_prefixes = 128;  // To one peer or router.

// An attachment.
inline constexpr size_t max_blocks = 64;  // Routed ones; and as many attached.
inline constexpr size_t max_shared_addresses = 512;
inline constexpr size_t max_balancer_ports = 4096;    // Of all those addresses together.
inline constexpr size_t max_balancer_sources = 4096;  // Likewise.
inline constexpr size_t max_nat_blocks = 16;
inline constexpr unsigned max_vlan = 4094;
inline constexpr unsigned max_mbps = 1600000;
inline constexpr unsigned max_host_routes = 256;  // That it announces by BGP.
// In a config: peers or ports of a rule, or services.
inline constexpr size_t max_rule_items = 256;
inline constexpr size_t max_policies = 10000;
inline constexpr size_t max_rules = 10000;
inline constexpr size_t max_rule_pairs = 1000000;     // Of a prefix and a port range.
inline constexpr size_t pairs_for_a_selector = 1024;  // What counts as its number of prefixes.
inline constexpr size_t max_selectors = 64;

// A DirectConnect.
inline constexpr size_t max_imported_prefixes = 64;
inline constexpr unsigned max_router_routes = 4096;

// A Membership.
inline constexpr unsigned max_shards = 16;
inline constexpr size_t max_shard_bytes = 1048576;
// Of a member's prefixes and keys. A schema's pattern can count no further.
inline constexpr size_t max_member_words = 1000;
inline constexpr size_t max_member_prefixes = 1024;  // In a data plane's config.

// A Fabric.
inline constexpr size_t max_partitions = 4096;
inline constexpr unsigned max_pkey = 32735;  // The agent has the keys from here to the default one.
inline constexpr size_t max_fabric_ports = 64;  // Of one Machine.

// A NodePool.
inline constexpr int max_pool_nodes = 100000;
inline constexpr size_t max_pool_entries = 256;  // Labels, annotations or taints.
inline constexpr size_t max_pool_vpcs = 16;
inline constexpr int max_prefill_nodes = 4;

// A tenant's whole object, with its metadata. etcd takes 1,536 KiB.
inline constexpr size_t max_small_object_kib = 16;
inline constexpr size_t max_vpc_kib = 64;
inline constexpr size_t max_attachment_kib = 256;
inline constexpr size_t max_policy_kib = 1024;

// A DNS endpoint has a twin for the other protocol, and a Node has its API server too.
static_assert(2 * max_service_endpoints + 1 <= max_rule_items);
static_assert(max_nat_addresses == max_host_ports * max_nat_blocks);
static_assert(max_public_prefixes == max_host_prefixes * max_prefixes_of_host_prefix);
// A Node has a block of each host prefix, and a Pod block of each family.
static_assert(max_host_prefixes + 2 <= max_blocks);
// A member has its addresses, its blocks, a PublicIP, its load balancers' addresses, its keys and
// its name.
static_assert(2 + 2 * max_blocks + 1 + max_shared_addresses + max_public_keys + 1 <=
              max_member_words);
static_assert(max_exported_prefixes == max_vpc_prefixes + max_public_prefixes);
static_assert(max_host_ports * (max_peerings + 2) <= max_key_digests);
static_assert(max_member_words <= max_member_prefixes);

}  // namespace nimbus::limits
