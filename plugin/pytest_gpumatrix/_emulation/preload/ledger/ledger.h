/* What was seen, in a file that all processes of a watch map. Python reads it, also after a kill. */
#pragma once
#include "../base/base.h"
#include <stdatomic.h>
#include <sys/types.h>

typedef _Atomic uint64_t counter;
#include "layout.h" /* the build writes it from ../../layout.py */

/* ---- ledger.c ---- */

struct ledger *ledger(void);
struct totals *totals(void);
/* The next free entry of one of the ledger's lists. NULL where there is no room, which the reader is told. */
void *new_entry(counter *used, void *list, size_t most, size_t size);
#define NEW_ENTRY(list) \
    new_entry(&totals()->list##_used, ledger()->list, COUNT(ledger()->list), sizeof *ledger()->list)

/* ---- notes.c ---- */

struct note *note_for(enum note_kind kind, const char *library, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void count(struct note *note);
#define NOTE(...) count(note_for(__VA_ARGS__))
void count_hint(struct note *note); /* a refusal that costs a program only speed */
void count_no_memory(uint64_t bytes);

/* ---- processes.c. The `note_` functions may run in a signal handler, and between vfork and exec. ---- */

void enlist(enum involvement involvement);
void count_question(void);      /* a call that starts the card, or asks what it is */
void count_own_launch(void);
void set_stopped(bool stopped); /* whether the last thing that happened was a refusal */
bool is_stopped(void);
void note_own_exit(int status);
void note_ending(pid_t child, enum ending ending, int code);
void note_stop(pid_t target, int signal); /* `target` as kill() takes it */

/* ---- accounts.c ---- */

bool charge(int card, uint64_t bytes); /* false where the profile's card has no room */
void allow_overdraft(bool allowed);    /* this process may take more than the card has */
void refund(int card, uint64_t bytes);
uint64_t memory_in_use(int card);
void raise_peak(int card);
void count_launch(int (*card)(void));
