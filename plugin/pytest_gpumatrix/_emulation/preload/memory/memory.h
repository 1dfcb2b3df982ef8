/* Counts the card's memory, and keeps managed memory from the driver where it must. */
#pragma once
#include "../driver/driver.h"
#include "../ledger/ledger.h"

enum { PINNED_TYPE = 1, MANAGED_TYPE = 2, ON_DEVICE = 1 };
/* How the properties of a pool and of a physical allocation both begin. */
struct placement {
    int type, handle_types, location, device;
};

/* ---- allocations.c ---- */

struct allocation {
    word address, context;
    int card;
    uint64_t bytes;
    bool diverted; /* managed memory that is served from pinned host memory */
};
int reserve(int card, uint64_t bytes);
int settle(int status, int card, uint64_t bytes);
struct allocation *remember_allocation(word address, int card, uint64_t bytes);
int allocate_counted(struct call *call, const word *address, uint64_t bytes);
struct allocation *take_allocation(word address); /* NULL where none starts there */
void put_back_allocation(struct allocation *allocation);
void release_allocation(struct allocation *allocation);
void release_context(word context);

/* ---- pools.c ---- */

int check_pools(struct call *call); /* an error where the card has none */

/* ---- managed.c ---- */

bool diverts_managed_memory(void);
int refuse_managed_memory(const char *route);
bool is_diverted_pool(word pool);
int allocate_diverted(word *address, uint64_t bytes);
int free_diverted(word address);
