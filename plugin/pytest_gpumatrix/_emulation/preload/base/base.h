/* The lowest layer: the profile, tables, files and loaded libraries. It knows nothing of the driver. */
#pragma once
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define CALLER __builtin_return_address(0)

enum {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALISED = 3,
    INVALID_DEVICE = 101,
    INVALID_IMAGE = 200,
    NO_KERNEL_IMAGE = 209,
    INVALID_PTX = 218,
    NO_JIT_COMPILER = 221,
    UNSUPPORTED_PTX = 222,
    JIT_DISABLED = 223,
    INVALID_SOURCE = 300,
    NOT_FOUND = 500,
    COOPERATIVE_LAUNCH_TOO_LARGE = 720,
    NOT_SUPPORTED = 801,
    INVALID_CLUSTER_SIZE = 912,
};

typedef uintptr_t word;

static inline bool starts_with(const char *text, const char *start) {
    return !strncmp(text, start, strlen(start));
}

/* ---- profile.c ---- */

/* A field that is zero or empty keeps the real card's value. Capabilities are written 61 for 6.1. */
struct profile {
    char text[1024], device_name[256];
    int capability, prefetch, lacks_pools, multiprocessors, threads, blocks;
    bool simulated; /* the driver beneath is then the simulated one, whose chip is the card */
    uint64_t shared_block, shared_multiprocessor, memory, driver_memory, context_memory;
};
const struct profile *profile(void);
bool forbids_managed_memory(void);

/* ---- linker.c ---- */

typedef void *(*dlsym_function)(void *, const char *);
dlsym_function next_dlsym(void);
void *real_dlsym(void *library, const char *name);

/* ---- files.c ---- */

struct bytes {
    char *data;
    size_t size;
};
struct bytes read_file(const char *path); /* ends with a zero; empty where the file cannot be read */

/* ---- addresses.c ---- */

bool can_read(const void *start, size_t size);

/* ---- libraries.c ---- */

struct library {
    const char *path, *name;
    bool nvidia;        /* one of NVIDIA's, which pick machine code by capability: they see the real chip */
    bool follows_torch; /* torch's own, or one that comes in a build for each of torch's */
    bool examined;      /* whether `dropped` has been looked for */
    struct note *dropped;
    word base;
    struct library *next;
};
struct library *library_at(const void *address); /* NULL outside every library */
struct library *library_named(const char *start);
void *symbol_in(const struct library *library, const char *name);
const char *function_at(const void *address);
/* The simulated card's driver, and its answers for NVIDIA's other libraries. NULL where they are not loaded.
 */
struct library *simulated_driver(void);
struct library *simulated_runtime(void);

/* ---- table.c ---- */

struct table {
    struct row **rows;
    size_t size, used;
};
void lock(void); /* one for the whole library; a thread may take it again */
void unlock(void);
void *table_get(struct table *table, word key);
void table_put(struct table *table, word key, void *value);
void *table_take(struct table *table, word key);
void table_drop_if(struct table *table, bool (*drops)(void *value, word context), word context);
void *zeroed(size_t size);
