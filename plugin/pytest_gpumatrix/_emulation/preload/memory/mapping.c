/* Counts memory that a program creates and maps itself, as torch's expandable segments and llama.cpp do.
 *
 * Such memory lives until its last handle is released and its last mapping is gone.
 */
#include "memory.h"

struct physical {
    int card, handles, mappings;
    uint64_t bytes;
};
struct mapping {
    struct physical *physical;
    word address, size;
};
static struct table physicals, mappings; /* by handle, by address */

static void free_if_unused(struct physical *physical) {
    if (physical->handles || physical->mappings) return;
    refund(physical->card, physical->bytes);
    free(physical);
}

static int create(struct call *call) { /* (handle *, bytes, properties, flags) */
    const struct placement *place = (const struct placement *)call->argument[2];
    if (place && place->type == MANAGED_TYPE && diverts_managed_memory())
        return refuse_managed_memory("cuMemCreate");
    if (!place || place->location != ON_DEVICE) return forward(call);
    uint64_t bytes = call->argument[1];
    int card = card_of(place->device), status = reserve(card, bytes);
    if (status == SUCCESS) status = settle(forward(call), card, bytes);
    if (status != SUCCESS) return status;
    struct physical *physical = zeroed(sizeof *physical);
    *physical = (struct physical){.card = card, .handles = 1, .bytes = bytes};
    table_put(&physicals, *(word *)call->argument[0], physical);
    return status;
}
REPLACE(cuMemCreate, create)

static int release(struct call *call) { /* (handle) */
    lock();
    struct physical *physical = table_get(&physicals, call->argument[0]);
    if (physical && !--physical->handles) {
        table_take(&physicals, call->argument[0]);
        free_if_unused(physical);
    }
    unlock();
    return forward(call);
}
REPLACE(cuMemRelease, release)

static int map(struct call *call) { /* (address, size, offset, handle, flags) */
    int status = forward(call);
    lock();
    struct physical *physical = status == SUCCESS ? table_get(&physicals, call->argument[3]) : NULL;
    if (physical) {
        struct mapping *mapping = zeroed(sizeof *mapping);
        *mapping = (struct mapping){physical, call->argument[0], call->argument[1]};
        physical->mappings++;
        table_put(&mappings, mapping->address, mapping);
    }
    unlock();
    return status;
}
REPLACE(cuMemMap, map)

static int unmap(struct call *call) { /* (address, size), which may span several mappings */
    int status = forward(call);
    word address = call->argument[0], end = address + call->argument[1];
    lock();
    for (struct mapping *mapping; !status && address < end && (mapping = table_take(&mappings, address));) {
        address += mapping->size;
        mapping->physical->mappings--;
        free_if_unused(mapping->physical);
        free(mapping);
    }
    unlock();
    return status;
}
REPLACE(cuMemUnmap, unmap)

static int retain(struct call *call) { /* (handle *, address) */
    int status = forward(call);
    if (status != SUCCESS) return status;
    word handle = *(word *)call->argument[0];
    lock();
    struct mapping *mapping = table_get(&mappings, call->argument[1]);
    struct physical *physical = mapping ? mapping->physical : table_get(&physicals, handle);
    if (physical) {
        physical->handles++;
        table_put(&physicals, handle, physical);
    }
    unlock();
    return status;
}
REPLACE(cuMemRetainAllocationHandle, retain)
