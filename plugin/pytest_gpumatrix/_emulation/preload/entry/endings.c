/* The calls by which a process starts on the card, ends itself, stops another, or learns how another ended.
 */
#include "../driver/driver.h"
#include "../ledger/ledger.h"
#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int initialise(struct call *call) {
    count_question();
    return forward(call);
}
REPLACE(cuInit, initialise)

/* These are called in signal handlers, where dlsym is not safe, so they are looked up beforehand. */
static __typeof__(&wait4) real_wait4;
static __typeof__(&waitid) real_waitid;
static __typeof__(&kill) real_kill;
static __typeof__(&quick_exit) real_quick_exit;

__attribute__((constructor)) static void find_real_functions(void) {
    real_wait4 = real_dlsym(RTLD_NEXT, "wait4");
    real_waitid = real_dlsym(RTLD_NEXT, "waitid");
    real_kill = real_dlsym(RTLD_NEXT, "kill");
    real_quick_exit = real_dlsym(RTLD_NEXT, "quick_exit");
}
#define REAL(name) (real_##name ?: (find_real_functions(), real_##name))

/* ---- Exits that run no handlers ---- */

EXPORTED void _exit(int status) {
    note_own_exit(status);
    for (;;) syscall(SYS_exit_group, status);
}

EXPORTED void _Exit(int status) { _exit(status); }

EXPORTED void quick_exit(int status) {
    note_own_exit(status);
    REAL(quick_exit)(status);
    abort();
}

/* ---- Signals ---- */

EXPORTED int kill(pid_t target, int signal) {
    note_stop(target, signal);
    return REAL(kill)(target, signal);
}

EXPORTED int killpg(pid_t group, int signal) {
    if (group >= 0) return kill(-group, signal);
    errno = EINVAL;
    return -1;
}

/* ---- Waits ---- */

EXPORTED pid_t wait4(pid_t wanted, int *given, int options, struct rusage *usage) {
    int own, *status = given ?: &own;
    pid_t child = REAL(wait4)(wanted, status, options, usage);
    if (child > 0 && WIFEXITED(*status)) note_ending(child, EXITED, WEXITSTATUS(*status));
    if (child > 0 && WIFSIGNALED(*status)) note_ending(child, SIGNALLED, WTERMSIG(*status));
    return child;
}

EXPORTED pid_t wait3(int *status, int options, struct rusage *usage) {
    return wait4(-1, status, options, usage);
}
EXPORTED pid_t waitpid(pid_t wanted, int *status, int options) {
    return wait4(wanted, status, options, NULL);
}
EXPORTED pid_t wait(int *status) { return wait4(-1, status, 0, NULL); }

EXPORTED int waitid(idtype_t type, id_t wanted, siginfo_t *child, int options) {
    int failed = REAL(waitid)(type, wanted, child, options);
    if (failed || !child || !child->si_pid) return failed;
    if (child->si_code == CLD_EXITED) note_ending(child->si_pid, EXITED, child->si_status);
    if (child->si_code == CLD_KILLED || child->si_code == CLD_DUMPED)
        note_ending(child->si_pid, SIGNALLED, child->si_status);
    return failed;
}
