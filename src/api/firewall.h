// A tenant's FirewallPolicy, and the RuleSet that carries one version of it to the DPUs.
#pragma once

#include "schema/firewall.h"
