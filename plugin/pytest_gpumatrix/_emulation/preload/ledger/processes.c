/* Lists each process that reaches the driver, and how it ended. processes.py says which endings are deaths.
 *
 * A process notes its own exit. A signal leaves it no time for that, so whoever waits for it notes the
 * signal.
 */
#include "ledger.h"
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct process *own; /* a child of vfork sees its parent's, so an exit compares the number */

/* ---- What /proc tells ---- */

struct status {
    bool is_alive;
    uint64_t parent, group, started;
};

static char *digits_before(char *end, uint64_t number) {
    do *--end = '0' + number % 10;
    while (number /= 10);
    return end;
}

static struct status status_of(pid_t process) {
    enum { PARENT = 4, GROUP = 5, THREADS = 20, STARTED = 22 }; /* fields, as proc(5) numbers them */
    char digits[24] = "", path[48], text[1024] = "";
    stpcpy(stpcpy(stpcpy(path, "/proc/"), digits_before(digits + sizeof digits - 1, process)), "/stat");
    int file = open(path, O_RDONLY | O_CLOEXEC);
    const char *at = file >= 0 && read(file, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    if (file >= 0) close(file);
    if (!at) return (struct status){0};
    bool is_zombie = at[2] == 'Z' || at[2] == 'X';
    uint64_t fields[STARTED + 1] = {0};
    for (int field = 3; field <= STARTED && (at = strchr(at + 1, ' ')); field++)
        fields[field] = strtoull(at + 1, NULL, 10);
    return (struct status){!is_zombie || fields[THREADS] > 1, fields[PARENT], fields[GROUP], fields[STARTED]};
}

static bool is_descendant(struct status status) {
    while (status.parent && status.parent != (uint64_t)getpid()) status = status_of(status.parent);
    return status.parent;
}

/* ---- The list ---- */

static char own_name[sizeof own->name];

/* Such as `python train.py`. Other arguments are left out, since they may hold secrets. */
static void name_self(int count, char **arguments) {
    const char *script = "";
    for (int i = 1; i < count && !*script && starts_with(program_invocation_short_name, "python"); i++) {
        const char *suffix = strrchr(arguments[i], '.');
        if (!strcmp(arguments[i], "-c")) break;
        if (!strcmp(arguments[i - 1], "-m") || (suffix && !strcmp(suffix, ".py")))
            script = basename(arguments[i]);
    }
    snprintf(own_name, sizeof own_name, "%s%s%s", program_invocation_short_name, *script ? " " : "", script);
}

static bool is_enlisted(void) { return own && own->number == (uint64_t)getpid(); }

/* Threads that meet here may each add an entry. All entries of a process get its ending. */
void enlist(enum involvement involvement) {
    if (own && own->involvement >= involvement) return;
    int saved = errno;
    struct process *added = is_enlisted() ? NULL : NEW_ENTRY(processes);
    if (added) {
        strncpy(added->name, *own_name ? own_name : program_invocation_short_name, sizeof added->name - 1);
        added->started = status_of(getpid()).started;
        added->number = getpid();
        own = added;
    }
    if (is_enlisted() && own->involvement < involvement) own->involvement = involvement;
    errno = saved;
}

void count_question(void) {
    enlist(USED_CARD);
    totals()->asked++;
}

EXPORTED counter gpumatrix_launches_by_thread[THREAD_SLOTS];

void count_own_launch(void) {
    static __thread counter *of_thread;
    if (!of_thread) of_thread = &gpumatrix_launches_by_thread[syscall(SYS_gettid) % THREAD_SLOTS];
    ++*of_thread;
    enlist(USED_CARD);
    if (own) own->launches++;
}

void set_stopped(bool stopped) {
    totals()->stopped = stopped;
    if (own) own->stopped = stopped;
}

bool is_stopped(void) { return totals()->stopped || (own && own->stopped); }

#define FOR_EACH(process) \
    for (struct process *process = ledger()->processes, *end = process + totals()->processes_used; \
         process < end; process++)

static void end_as(struct process *process, enum ending ending, int code) {
    process->code = code;
    process->ending = ending;
}

/* An earlier process may have had the same number, and died unseen. */
static void end_own_entries(enum ending ending, int code) {
    FOR_EACH (process)
        if (process->number == (uint64_t)getpid() && !process->ending &&
            process->started == status_of(getpid()).started)
            end_as(process, ending, code);
}

void note_own_exit(int status) {
    if (is_enlisted()) end_own_entries(EXITED, status & 0xff);
}

/* The status that a wait gives outranks the process's own word: it may have crashed on its way out. */
void note_ending(pid_t child, enum ending ending, int code) {
    struct process *newest = NULL;
    FOR_EACH (process)
        if (process->number == (uint64_t)child) newest = process;
    if (!newest || newest->awaited || newest->ending == REPLACED) return;
    /* A status of 0 may be that of a later process with the same number, so it cannot undo a failure. */
    if (!newest->ending || code) end_as(newest, ending, code);
    newest->awaited = true;
}

/* Whoever stops a process answers for it. So `timeout`, which then exits with 124, hides no hang. */
void note_stop(pid_t target, int signal) {
    if (signal != SIGTERM && signal != SIGKILL && signal != SIGINT && signal != SIGHUP && signal != SIGQUIT)
        return;
    int saved = errno;
    uint64_t group = target ? -target : getpgrp();
    FOR_EACH (process) {
        if (process->ending || (target > 0 && process->number != (uint64_t)target)) continue;
        struct status status = status_of(process->number);
        if (!status.is_alive || status.started != process->started || (target <= 0 && status.group != group))
            continue;
        if (!is_descendant(status)) continue;
        process->stop_signals |= 1u << signal;
        if (process->involvement == USED_CARD) enlist(USED_CARD);
    }
    errno = saved;
}

static void start_unlisted(void) { own = NULL; }

static void after_exit_handlers(int status, void *unused) {
    (void)unused;
    note_own_exit(status);
}

/* Handlers run in reverse, so this one follows the program's own and the libraries' destructors. */
__attribute__((constructor)) static void begin(int count, char **arguments) {
    int saved = errno;
    name_self(count, arguments);
    if (!is_enlisted()) end_own_entries(REPLACED, 0); /* those from before an exec */
    pthread_atfork(NULL, NULL, start_unlisted);
    on_exit(after_exit_handlers, NULL);
    if (!profile()->simulated && library_named("libcuda.")) enlist(LOADED_DRIVER); /* that one is preloaded */
    errno = saved;
}
