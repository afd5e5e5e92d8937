// Kubernetes clusters that Machines can join, and what Machines boot.
#pragma once

#include "schema/cluster.h"
