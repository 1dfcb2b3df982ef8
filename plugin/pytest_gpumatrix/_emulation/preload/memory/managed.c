/* Keeps managed memory from the driver, where the card cannot prefetch or the machine forbids it.
 *
 * Pinned host memory serves instead: the host and the GPU both reach it at one address.
 */
#include "memory.h"

static struct table pools;
static char present;

bool diverts_managed_memory(void) { return !profile()->prefetch || forbids_managed_memory(); }

EXPORTED int gpumatrix_diverts_managed_memory(void) { return diverts_managed_memory(); }

int refuse_managed_memory(const char *route) {
    NOTE(DOUBT, "", "managed memory is not allowed here, and host memory cannot replace %s", route);
    return NOT_SUPPORTED;
}

static int pin(word *address, uint64_t bytes) {
    enum { PORTABLE = 1, DEVICE_MAPPED = 2 };
    int status = DRIVER(cuMemHostAlloc, (word)address, bytes, PORTABLE | DEVICE_MAPPED);
    if (status == OUT_OF_MEMORY) NOTE(DOUBT, "", "the host has too little memory to replace managed memory");
    return status;
}

int allocate_diverted(word *address, uint64_t bytes) {
    if (!address || !bytes) return INVALID_VALUE;
    /* A card without prefetch cannot page either, so its managed memory must fit on it. */
    uint64_t charged = profile()->prefetch ? 0 : bytes;
    int card = current_card(), status = reserve(card, charged);
    if (status == SUCCESS) status = settle(pin(address, bytes), card, charged);
    if (status != SUCCESS) return status;
    remember_allocation(*address, card, charged)->diverted = true;
    totals()->diverted++;
    return status;
}

int free_diverted(word address) {
    return DRIVER(cuMemFreeHost, address); /* waits for the kernels that still use it */
}

static int allocate(struct call *call) { /* (address, bytes, flags) */
    return diverts_managed_memory() ? allocate_diverted((word *)call->argument[0], call->argument[1])
                                    : forward(call);
}
REPLACE(cuMemAllocManaged, allocate)

/* ---- Pools of managed memory (CUDA 13). The caller gets an ordinary pool, which is never drawn on. ---- */

bool is_diverted_pool(word pool) { return table_get(&pools, pool); }

static int create_diverted_pool(word *pool) {
    struct {
        struct placement place;
        char rest[72];
    } properties = {{PINNED_TYPE, 0, ON_DEVICE, current_device()}, {0}};
    int status = DRIVER(cuMemPoolCreate, (word)pool, (word)&properties);
    if (status == SUCCESS) table_put(&pools, *pool, &present);
    return status;
}

static int create_pool(struct call *call) { /* (pool *, properties) */
    if (check_pools(call)) return NOT_SUPPORTED;
    const struct placement *place = (const struct placement *)call->argument[1];
    bool diverted = place && place->type == MANAGED_TYPE && diverts_managed_memory();
    return diverted ? create_diverted_pool((word *)call->argument[0]) : forward(call);
}
REPLACE(cuMemPoolCreate, create_pool)

static int destroy_pool(struct call *call) {
    table_take(&pools, call->argument[0]);
    return forward(call);
}
REPLACE(cuMemPoolDestroy, destroy_pool)

static int default_pool(struct call *call) { /* (pool *, location, type) */
    static word pool;
    if (check_pools(call)) return NOT_SUPPORTED;
    if ((int)call->argument[2] != MANAGED_TYPE || !diverts_managed_memory()) return forward(call);
    int status = is_diverted_pool(pool) ? SUCCESS : create_diverted_pool(&pool);
    if (status == SUCCESS) *(word *)call->argument[0] = pool;
    return status;
}
REPLACE(cuMemGetDefaultMemPool, default_pool)
REPLACE(cuMemGetMemPool, default_pool)

/* ---- Hints, which mean nothing to pinned memory ---- */

static int hint(struct call *call) { return diverts_managed_memory() ? SUCCESS : forward(call); }
REPLACE_WITH_STREAM(cuStreamAttachMemAsync, hint)

static int refuse_hint(const char *what) {
    count_hint(note_for(REFUSED, "the driver", "the card cannot %s managed memory", what));
    return INVALID_DEVICE;
}

/* These two kinds of advice need a GPU that can prefetch (cuda.h). The host's device number is negative. */
static int advise(struct call *call) { /* (address, bytes, advice, device or location) */
    enum { SET_PREFERRED_LOCATION = 3, SET_ACCESSED_BY = 5 };
    int advice = (int)call->argument[2], place = (int)call->argument[3];
    bool names_gpu = strstr(call->hook->name, "_v2") ? place == ON_DEVICE : place >= 0;
    bool needs_paging = names_gpu && (advice == SET_PREFERRED_LOCATION || advice == SET_ACCESSED_BY);
    return needs_paging && !profile()->prefetch ? refuse_hint("take advice on where to keep") : hint(call);
}
REPLACE(cuMemAdvise, advise)
REPLACE(cuMemAdvise_v2, advise)

static int prefetch(struct call *call) { return profile()->prefetch ? hint(call) : refuse_hint("prefetch"); }
REPLACE_WITH_STREAM(cuMemPrefetchAsync, prefetch)
REPLACE_WITH_STREAM(cuMemPrefetchAsync_v2, prefetch)
REPLACE_WITH_STREAM(cuMemPrefetchBatchAsync, prefetch)
REPLACE_WITH_STREAM(cuMemDiscardBatchAsync, prefetch)
REPLACE_WITH_STREAM(cuMemDiscardAndPrefetchBatchAsync, prefetch)
