/* What the preloaded library offers to the simulated card beneath it (../../../_simulation). */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Weak, so that a program can be linked against the simulated driver without this library at hand. */
#define OFFERED __attribute__((visibility("default"), weak))

/* A field is zero or empty where the profile leaves it open, and all are where nothing is simulated. */
struct simulated_card {
    const char *name;
    int capability, multiprocessors, threads, blocks;
    uint64_t memory, shared_block, shared_multiprocessor;
};
OFFERED struct simulated_card gpumatrix_simulated_card(void);

/* ---- The ledger ---- */

OFFERED void gpumatrix_note_doubt(const char *text);
OFFERED void gpumatrix_note_made_up_read(const char *where, int may_be_size);
OFFERED void gpumatrix_note_unstarted(const char *library);
OFFERED void gpumatrix_allow_overdraft(int allowed); /* to learn what a program would need */
OFFERED void
gpumatrix_count_library_launch(const char *start_of_name); /* of one of NVIDIA's, which did not run */

/* ---- Loaded libraries ---- */

OFFERED const char *gpumatrix_library_name(const void *address); /* empty outside every library */
OFFERED const char *gpumatrix_runtime_path(const void *caller);  /* of NVIDIA's runtime, or NULL */
OFFERED void *gpumatrix_runtime_function(const void *caller,
                                         const char *name); /* that runtime's own, or NULL */
OFFERED void *gpumatrix_driver_function(const char *name);  /* the driver's own, or NULL */

/* ---- Device code. Where an image holds nothing for the card, these speak of its oldest code. ---- */

struct unpacked {
    char *data; /* to be freed; NULL where it cannot be read */
    size_t size;
    int capability;
    bool is_cubin, is_lone_ptx, is_cards;
};
OFFERED int gpumatrix_code_capability(const void *image); /* 0 where it is no image */
OFFERED struct unpacked gpumatrix_unpack(const void *image);
OFFERED struct unpacked gpumatrix_read_image(const char *path); /* gives only the file's bytes */
