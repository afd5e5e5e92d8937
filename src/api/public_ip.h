// Public addresses, and the record of who has had them.
#pragma once

#include "schema/public_ip.h"
