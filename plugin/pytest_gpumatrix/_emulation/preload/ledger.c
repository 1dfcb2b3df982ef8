/* What was seen, in a file that all processes of a watch map. observed.py reads it, also after a kill. */
#include "preload.h"
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_CARDS = 16, MOST_PROCESSES = 256, MOST_NOTES = 8192, ENDING = -1 };
typedef _Atomic uint64_t counter;

struct note {
    counter count;
    uint64_t kind, bytes;
    char library[256], text[744];
};
struct account {
    _Atomic int64_t process;
    counter bytes[MOST_CARDS];
};
struct ledger {
    counter launches, peak, recent_peak, diverted, notes_used, accounts_used, failed_launches;
    counter stopped; /* whether no launch or allocation has followed the last refusal */
    struct account accounts[MOST_PROCESSES];
    struct note notes[MOST_NOTES];
};

static struct ledger *mapped;
static struct account *own;
static bool has_context[MOST_CARDS], has_launched;
static char path[4096];

/* Without a watch, the limits still hold for this process by itself. */
static void map_ledger(void) {
    int file = open(*path ? path : getenv("GPUMATRIX_LEDGER") ?: "", O_RDWR | O_CLOEXEC);
    int access = PROT_READ | PROT_WRITE;
    bool whole = file >= 0 && lseek(file, 0, SEEK_END) == sizeof *mapped;
    mapped = whole ? mmap(NULL, sizeof *mapped, access, MAP_SHARED, file, 0) : MAP_FAILED;
    if (mapped == MAP_FAILED) mapped = mmap(NULL, sizeof *mapped, access, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) abort();
    if (file >= 0) close(file);
}

static struct ledger *ledger(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, map_ledger);
    return mapped;
}

static void raise_to(counter *highest, uint64_t value) {
    uint64_t seen = *highest;
    while (seen < value && !atomic_compare_exchange_weak(highest, &seen, value)) continue;
}

/* ---- Notes ---- */

struct note *note_for(enum finding kind, const char *library, const char *format, ...) {
    struct note wanted = {.kind = kind}, *notes = ledger()->notes;
    va_list values;
    va_start(values, format);
    vsnprintf(wanted.text, sizeof wanted.text, format, values);
    va_end(values);
    snprintf(wanted.library, sizeof wanted.library, "%s", library);
    for (uint64_t i = 0; i < mapped->notes_used && i < MOST_NOTES; i++)
        if (notes[i].kind == kind && !strcmp(notes[i].text, wanted.text) &&
            !strcmp(notes[i].library, wanted.library))
            return &notes[i];
    uint64_t index = mapped->notes_used++;
    if (index >= MOST_NOTES - 1) {
        index = MOST_NOTES - 1;
        wanted.kind = DOUBT;
        strcpy(wanted.text, "the run gave more findings than can be kept");
    }
    strcpy(notes[index].library, wanted.library);
    strcpy(notes[index].text, wanted.text);
    notes[index].kind = wanted.kind;
    return &notes[index];
}

void count_hint(struct note *note) { note->count++; }

void count(struct note *note) {
    if (!note) return;
    note->count++;
    if (note->kind == REFUSED || note->kind == NO_MEMORY) mapped->stopped = true;
}

void count_failed_launch(void) { ledger()->failed_launches++; }

void count_diverted(void) { ledger()->diverted++; }

void count_no_memory(uint64_t bytes) {
    struct note *note = note_for(NO_MEMORY, "", "out of memory");
    note->bytes = bytes;
    count(note);
}

/* ---- Memory: each process keeps an account, so that its share is freed however it ends ---- */

static void close_account(struct account *account, int64_t process) {
    if (!atomic_compare_exchange_strong(&account->process, &process, ENDING)) return;
    for (int card = 0; card < MOST_CARDS; card++) account->bytes[card] = 0;
    account->process = 0;
}

/* An account with our own number that is not ours is from before an exec. */
static void close_if_ended(struct account *account) {
    int64_t process = account->process;
    if (account == own || process <= 0) return;
    int saved = errno;
    if (process == getpid() || (kill(process, 0) && errno == ESRCH)) close_account(account, process);
    errno = saved;
}

static struct account *own_account(void) {
    static struct account uncounted;
    for (int i = 0; !own && i < MOST_PROCESSES; i++) {
        struct account *account = &ledger()->accounts[i];
        int64_t nobody = 0;
        close_if_ended(account);
        raise_to(&mapped->accounts_used, i + 1);
        if (atomic_compare_exchange_strong(&account->process, &nobody, getpid())) own = account;
    }
    if (!own) {
        NOTE(DOUBT, "", "more than %d processes used the GPU at once, so their memory is unknown",
             MOST_PROCESSES);
        own = &uncounted;
    }
    return own;
}

uint64_t memory_in_use(int card) {
    uint64_t bytes = profile()->driver_memory;
    lock();
    for (uint64_t i = 0; i < ledger()->accounts_used; i++) {
        close_if_ended(&mapped->accounts[i]);
        bytes += mapped->accounts[i].bytes[card % MOST_CARDS];
    }
    unlock();
    return bytes;
}

bool charge(int card, uint64_t bytes) {
    uint64_t limit = profile()->memory ?: UINT64_MAX / 2;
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
    mapped->stopped = false;
    raise_to(&mapped->peak, bytes);
    raise_to(&mapped->recent_peak, bytes + 1); /* 0 stands for none since the last mark */
}

void count_launch(void) {
    ledger()->launches++;
    if (has_launched && mapped->recent_peak && !mapped->stopped) return;
    has_launched = true;
    int card = current_card();
    charge(card, 0);
    raise_peak(card);
}

static void start_without_memory(void) {
    own = NULL;
    has_launched = false;
    memset(has_context, 0, sizeof has_context);
}

__attribute__((constructor)) static void begin(void) {
    snprintf(path, sizeof path, "%s", getenv("GPUMATRIX_LEDGER") ?: "");
    pthread_atfork(NULL, NULL, start_without_memory);
}

__attribute__((destructor)) static void end(void) {
    if (own) close_account(own, getpid());
    start_without_memory();
}
