/* What the parts of the simulated driver share. It has one card, whose memory is the host's address space. */
#pragma once
#include "card.h"

/* ---- device.c ---- */

int readiness(void); /* SUCCESS once cuInit has found the card, except in a forked child */
#define WHEN_READY() \
    do { \
        int unready = readiness(); \
        if (unready) return unready; \
    } while (0)
struct simulated_card card(void);
extern const unsigned char card_uuid[16];
#define BUS_ID "00:00.0"

/* ---- contexts.c ---- */

void *primary_context(void);

/* ---- blocks.c ---- */

enum kind { UNKNOWN, DEVICE, POOLED, RESERVED, MANAGED, PINNED, REGISTERED };
struct block {
    word start;
    size_t size;
    enum kind kind;
};
word map_block(size_t size, enum kind kind); /* 0 where the host has no room */
void add_block(struct block block);
void remove_block(word start);
struct block block_at(word address); /* of the kind UNKNOWN outside every block */
void clear_pages(word start, size_t size);

/* ---- touched.c ---- */

bool is_in_operator(void);
void note_skipped_work(void);
void note_written(word address); /* by a copy or a fill, which values/ does not see either */
void note_copy_to_host(void);

/* ---- cubins.c ---- */

struct parameter {
    unsigned short offset, size;
};
struct description {
    bool found;
    unsigned static_shared, parameter_count;
    struct parameter *parameters;
};
struct description describe_kernel(struct unpacked cubin, const char *name);

/* ---- code.c ---- */

struct module {
    const void *image; /* NULL once it has been read */
    struct unpacked code;
    int capability;
    bool of_torch;
    struct kernel *kernels;
};
struct kernel {
    word magic;
    struct module *module;
    char *name;
    bool described;
    struct description description;
    int most_dynamic_shared; /* what it has opted in to, or 0 */
    struct kernel *next;
};
bool is_kernel(const struct kernel *kernel);
const struct description *description_of(struct kernel *kernel);
int most_dynamic_shared(struct kernel *kernel);
enum { SHARED_WITHOUT_OPT_IN = 48 * 1024 };

/* ---- streams.c ---- */

int wait_for_all_streams(void);
