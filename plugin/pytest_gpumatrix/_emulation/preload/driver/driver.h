/* The way down: how a function is replaced, and how the driver beneath is called, be it real or simulated. */
#pragma once
#include "../base/base.h"

/* ---- forwarding.c ---- */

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
struct library *calling_library(const struct call *call);
bool sees_profile(const struct call *call);
bool is_of_driver(const char *name);
void remember_lookup(const struct library *caller, const struct hook *hook, function real);
function driver_function(const char *name);
function simulated_function(const char *name); /* NULL where NVIDIA's own library is to answer */
void remember_runtime(struct library *looked_in);
struct library *runtime_of(const void *caller); /* the one of NVIDIA's that a simulation answers it for */
function sibling_function(struct call *call, const char *name);
#define WORDS(...) ((const word[MOST_ARGUMENTS]){__VA_ARGS__})
/* Calls the real driver, or the library that serves `call`. */
#define DRIVER(name, ...) \
    ({ \
        static function real; \
        invoke(real ? real : (real = driver_function(#name)), WORDS(__VA_ARGS__)); \
    })
#define SIBLING(call, name, ...) invoke(sibling_function(call, #name), WORDS(__VA_ARGS__))

/* ---- device.c ---- */

enum {
    MULTIPROCESSORS = 16,
    THREADS_PER_MULTIPROCESSOR = 39,
    MAJOR = 75,
    MINOR = 76,
    SHARED_PER_MULTIPROCESSOR = 81,
    CONCURRENT_MANAGED_ACCESS = 89,
    SHARED_PER_BLOCK_OPT_IN = 97,
    BLOCKS_PER_MULTIPROCESSOR = 106,
    RESERVED_SHARED_PER_BLOCK = 111,
    MEMORY_POOLS = 115,
    POOL_HANDLE_TYPES = 119,
    CLUSTER_LAUNCH = 120,
    TENSOR_MAP_ACCESS = 127,
}; /* attributes of a device */

int current_device(void);
int current_card(void); /* its number on the machine, which all processes agree on */
int card_of(int device);
int real_attribute(int attribute);
int real_capability(void);
