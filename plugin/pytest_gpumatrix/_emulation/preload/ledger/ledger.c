/* Maps the ledger, and finds room in it. */
#include "ledger.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

static struct ledger *mapped;
static bool is_mapped;      /* spares each launch a call into libc */
static char path[PATH_MAX]; /* empty where there is no watch */

/* Without a watch, the limits still hold for this process by itself. */
static void map_ledger(void) {
    int saved = errno, access = PROT_READ | PROT_WRITE;
    const char *named = getenv("GPUMATRIX_LEDGER") ?: "";
    int file = open(named, O_RDWR | O_CLOEXEC);
    bool whole = file >= 0 && lseek(file, 0, SEEK_END) == sizeof *mapped;
    mapped = whole ? mmap(NULL, sizeof *mapped, access, MAP_SHARED, file, 0) : MAP_FAILED;
    if (mapped != MAP_FAILED) snprintf(path, sizeof path, "%s", named);
    else mapped = mmap(NULL, sizeof *mapped, access, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapped == MAP_FAILED) abort();
    if (file >= 0) close(file);
    errno = saved;
    __atomic_store_n(&is_mapped, true, __ATOMIC_RELEASE);
}

struct ledger *ledger(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!__atomic_load_n(&is_mapped, __ATOMIC_ACQUIRE)) pthread_once(&once, map_ledger);
    return mapped;
}

struct totals *totals(void) { return &ledger()->totals; }

/* The file is sparse, and on a full disk the first touch of a hole would kill the program with SIGBUS. */
static bool has_disk_space(const char *entry, size_t size) {
    int saved = errno, file = *path ? open(path, O_RDWR | O_CLOEXEC) : -1, failed = 0;
    while (file >= 0 && (failed = fallocate(file, 0, entry - (char *)mapped, size)) && errno == EINTR)
        continue;
    bool is_full = failed && (errno == ENOSPC || errno == EDQUOT);
    if (file >= 0) close(file);
    errno = saved;
    return !is_full;
}

void *new_entry(counter *used, void *list, size_t most, size_t size) {
    for (uint64_t index = *used; index < most;) {
        char *entry = (char *)list + index * size;
        if (index >= ENTRIES_ON_DISK && !has_disk_space(entry, size)) break;
        if (atomic_compare_exchange_strong(used, &index, index + 1)) return entry;
    }
    totals()->incomplete = true;
    return NULL;
}
