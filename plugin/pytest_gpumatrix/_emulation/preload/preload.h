/* What the parts of the preloaded library share. docs/reference/emulation.md says what it does.
 *
 * It stands between programs and the CUDA driver. Every CUDA runtime, shared or static, gets the driver's
 * functions from there, so the runtime's own need no replacing. No CUDA header is needed.
 */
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
    int capability, prefetch, multiprocessors, threads;
    uint64_t shared_block, shared_multiprocessor, memory, driver_memory, context_memory;
};
const struct profile *profile(void);
bool forbids_managed_memory(void);

/* ---- hooks.c ---- */

/* Every replaced function takes only integers and pointers, so one signature can carry them all. */
enum { MOST_ARGUMENTS = 24 };
#define SIX(type, n) type n##0, type n##1, type n##2, type n##3, type n##4, type n##5
#define PARAMETERS SIX(word, a), SIX(word, b), SIX(word, c), SIX(word, d)
typedef int (*function)(PARAMETERS);

struct hook {
    const char *name;
    function ours, real;
};
struct call {
    struct hook *hook;
    const void *caller;
    word argument[MOST_ARGUMENTS];
};

/* Exports `symbol`, served by `int handler(struct call *)`. The linker gathers the hooks into a table. */
#define REPLACE(symbol, handler) \
    EXPORTED int symbol(PARAMETERS); \
    static struct hook hook_##symbol = {#symbol, symbol, NULL}; \
    static struct hook *listed_##symbol __attribute__((used, section("hooks"))) = &hook_##symbol; \
    int symbol(PARAMETERS) { \
        return handler(&(struct call){&hook_##symbol, CALLER, {SIX(, a), SIX(, b), SIX(, c), SIX(, d)}}); \
    }
/* Also the variant that code built with a default stream for each thread calls. */
#define REPLACE_WITH_STREAM(symbol, handler) \
    REPLACE(symbol, handler) \
    REPLACE(symbol##_ptsz, handler)

int forward(struct call *call);
int invoke(function real, const word *arguments);
void *real_dlsym(void *library, const char *name);
function driver_function(const char *name);
function sibling_function(struct call *call, const char *name);
#define WORDS(...) ((const word[MOST_ARGUMENTS]){__VA_ARGS__})
/* Calls the real driver, or the library that serves `call`. */
#define DRIVER(name, ...) \
    ({ \
        static function real; \
        invoke(real ? real : (real = driver_function(#name)), WORDS(__VA_ARGS__)); \
    })
#define SIBLING(call, name, ...) invoke(sibling_function(call, #name), WORDS(__VA_ARGS__))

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
struct library *calling_library(const struct call *call);
void *symbol_in(const struct library *library, const char *name);
const char *function_at(const void *address);
bool sees_profile(const struct call *call);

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

/* ---- ledger.c ---- */

enum finding { MISSING_CODE = 1, STAND_IN, DROPPED, REFUSED, DOUBT, NO_MEMORY, OWN_CODE, REBOUND };
struct note *note_for(enum finding kind, const char *library, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void count(struct note *note);
#define NOTE(...) count(note_for(__VA_ARGS__))
void count_hint(struct note *note); /* a refusal that costs a program only speed */
void count_launch(void);
void count_failed_launch(void);
void count_diverted(void);
void count_no_memory(uint64_t bytes);
bool charge(int card, uint64_t bytes); /* false where the profile's card has no room */
void refund(int card, uint64_t bytes);
uint64_t memory_in_use(int card);
void raise_peak(int card);

/* ---- identity.c ---- */

int current_device(void);
int current_card(void); /* its number on the machine, which all processes agree on */
int card_of(int device);
int real_attribute(int attribute);
int real_capability(void);

/* ---- multiprocessors.c ---- */

struct shape {
    unsigned grid[3], block[3], shared;
};
int card_multiprocessors(void);
int check_cooperative(struct call *call, word handle, const struct shape *shape);

/* ---- memory.c and managed.c ---- */

enum { PINNED_TYPE = 1, MANAGED_TYPE = 2, ON_DEVICE = 1 };
/* How the properties of a pool and of a physical allocation both begin. */
struct placement {
    int type, handle_types, location, device;
};

int reserve(int card, uint64_t bytes);
int settle(int status, int card, uint64_t bytes);
void remember_allocation(word address, int card, uint64_t bytes);
int allocate_counted(struct call *call, const word *address, uint64_t bytes);
bool diverts_managed_memory(void);
int refuse_managed_memory(const char *route);
bool is_diverted_pool(word pool);
int allocate_diverted(word *address, uint64_t bytes);
bool is_diverted(word address);
int free_diverted(word address);
void forget_diverted(word address);

/* ---- floors.c ---- */

/* What the data says of a call or a kernel on this card: a note to count, and an error to give. */
struct ruling {
    struct note *note;
    int status;
};
struct ruling floor_for(const char *subject, long number);

/* ---- attention.c and four_bit.c ---- */

bool attention_stands_in(const char *kernel);
bool four_bit_kernel_stands_in(const char *kernel);

/* Such a kernel is not the one that the card would run, so the card's limits say nothing about it. */
static inline bool is_real_chips_choice(const char *kernel) {
    return attention_stands_in(kernel) || four_bit_kernel_stands_in(kernel);
}
