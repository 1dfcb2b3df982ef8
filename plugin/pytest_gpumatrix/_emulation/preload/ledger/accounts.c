/* The card's memory. Each process keeps an account, so that its share is freed however it ends. */
#include "ledger.h"
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#define CLOSING UINT64_MAX /* in the place of a process's number */

static struct account *own;
static bool has_context[MOST_CARDS], has_launched;
static atomic_bool may_overdraw;

static void raise_to(counter *highest, uint64_t value) {
    uint64_t seen = *highest;
    while (seen < value && !atomic_compare_exchange_weak(highest, &seen, value)) continue;
}

static void close_account(struct account *account, uint64_t process) {
    if (!atomic_compare_exchange_strong(&account->process, &process, CLOSING)) return;
    for (int card = 0; card < MOST_CARDS; card++) account->bytes[card] = 0;
    account->process = 0;
}

/* An account with our own number that is not ours is from before an exec. */
static void close_if_ended(struct account *account) {
    uint64_t process = account->process;
    if (account == own || !process || process == CLOSING) return;
    int saved = errno;
    if (process == (uint64_t)getpid() || (getpgid(process) < 0 && errno == ESRCH))
        close_account(account, process);
    errno = saved;
}

static struct account *own_account(void) {
    static struct account uncounted;
    if (!own) enlist(USED_CARD);
    for (int i = 0; !own && i < MOST_ACCOUNTS; i++) {
        struct account *account = &ledger()->accounts[i];
        uint64_t nobody = 0;
        close_if_ended(account);
        raise_to(&totals()->accounts_used, i + 1);
        if (atomic_compare_exchange_strong(&account->process, &nobody, getpid())) own = account;
    }
    if (!own) {
        NOTE(DOUBT, "", "more than %d processes used the GPU at once, so their memory is unknown",
             MOST_ACCOUNTS);
        own = &uncounted;
    }
    return own;
}

uint64_t memory_in_use(int card) {
    uint64_t bytes = profile()->driver_memory;
    lock();
    for (uint64_t i = 0; i < totals()->accounts_used; i++) {
        close_if_ended(&ledger()->accounts[i]);
        bytes += ledger()->accounts[i].bytes[card % MOST_CARDS];
    }
    unlock();
    return bytes;
}

void allow_overdraft(bool allowed) { may_overdraw = allowed; }

bool charge(int card, uint64_t bytes) {
    uint64_t limit = profile()->memory && !may_overdraw ? profile()->memory : UINT64_MAX / 2;
    if (bytes > limit) return false;
    card %= MOST_CARDS;
    lock();
    uint64_t added = bytes + (has_context[card] ? 0 : profile()->context_memory);
    own_account()->bytes[card] += added; /* before the sum, so that two processes cannot both take the rest */
    bool fits = memory_in_use(card) <= limit;
    if (fits) has_context[card] = true;
    else own->bytes[card] -= added;
    unlock();
    return fits;
}

void refund(int card, uint64_t bytes) {
    lock();
    counter *held = &own_account()->bytes[card % MOST_CARDS];
    *held -= bytes < *held ? bytes : *held; /* a forked child frees what only its parent was charged */
    unlock();
}

void raise_peak(int card) {
    uint64_t bytes = memory_in_use(card);
    set_stopped(false);
    raise_to(&totals()->peak, bytes);
    raise_to(&totals()->recent_peak, bytes + 1); /* 0 stands for none since the last mark */
}

/* `card` is seldom called, since it asks the driver. */
void count_launch(int (*card)(void)) {
    struct totals *all = totals();
    all->launches++;
    count_own_launch();
    if (has_launched && all->recent_peak && !is_stopped()) return;
    has_launched = true;
    charge(card(), 0);
    raise_peak(card());
}

static void start_without_memory(void) {
    own = NULL;
    has_launched = false;
    memset(has_context, 0, sizeof has_context);
}

__attribute__((constructor)) static void survive_forks(void) {
    pthread_atfork(NULL, NULL, start_without_memory);
}

__attribute__((destructor)) static void free_own_share(void) {
    if (own) close_account(own, getpid());
    start_without_memory();
}
