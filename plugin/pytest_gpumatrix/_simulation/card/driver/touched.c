/* Keeps the addresses that skipped work could have written, for values/ to mark as made up.
 *
 * values/ accounts for torch's operators itself, and says when a thread is inside one.
 */
#include "driver.h"

enum { MOST_KEPT = 1024, ANYTHING = 0 };

API size_t gpumatrix_touched_count;
static word touched[MOST_KEPT];
static bool has_skipped_work;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static __thread bool in_operator;

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

__attribute__((constructor)) static void survive_forks(void) { pthread_atfork(lock, unlock, unlock); }

API int gpumatrix_in_operator(int inside) {
    bool before = in_operator;
    in_operator = inside;
    return before;
}

bool is_in_operator(void) { return in_operator; }

static void keep(word address) {
    lock();
    if (gpumatrix_touched_count == MOST_KEPT) address = touched[0] = ANYTHING;
    size_t at = 0;
    while (at < gpumatrix_touched_count && touched[at] != address) at++;
    if (at == gpumatrix_touched_count) touched[gpumatrix_touched_count++] = address;
    unlock();
}

void note_skipped_work(void) { has_skipped_work = true; }

void note_written(word address) {
    if (!in_operator && gpumatrix_is_on_card(address)) keep(address);
}

void gpumatrix_touch(word address) {
    has_skipped_work = true;
    enum kind kind = in_operator ? UNKNOWN : block_at(address).kind;
    if (kind) keep(address);
    /* The host reads these without a call, so the read itself cannot be seen. */
    if (kind >= MANAGED) gpumatrix_hand_to_host("memory that the host shares with a kernel");
}

void gpumatrix_touch_anything(void) {
    has_skipped_work = true;
    if (!in_operator) keep(ANYTHING);
}

API size_t gpumatrix_take_touched(word *into, size_t room) {
    lock();
    size_t taken = room < gpumatrix_touched_count ? room : gpumatrix_touched_count;
    gpumatrix_touched_count -= taken;
    memcpy(into, touched + gpumatrix_touched_count, taken * sizeof *into);
    unlock();
    return taken;
}

void gpumatrix_hand_to_host(const char *what) {
    if (!in_operator) gpumatrix_note_made_up_read(what, true);
}

void note_copy_to_host(void) {
    if (has_skipped_work) gpumatrix_hand_to_host("a copy from the card outside torch's operators");
}
