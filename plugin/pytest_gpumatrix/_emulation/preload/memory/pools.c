/* Cards before Pascal have no memory pools, and so no cudaMallocAsync. */
#include "memory.h"

int check_pools(struct call *call) {
    if (!profile()->lacks_pools || !sees_profile(call)) return SUCCESS;
    NOTE(REFUSED, "the driver", "the card has no memory pools, which cudaMallocAsync needs");
    return NOT_SUPPORTED;
}

static int get_pool(struct call *call) { return check_pools(call) ?: forward(call); }
REPLACE(cuDeviceGetDefaultMemPool, get_pool)
REPLACE(cuDeviceGetMemPool, get_pool)
