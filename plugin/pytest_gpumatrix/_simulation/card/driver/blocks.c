/* The address ranges that the card knows. Pages that nothing writes take no RAM. */
#include "driver.h"
#include <sys/mman.h>
#include <unistd.h>

enum { GRANULE = 2 << 20 };
/* Addresses fall from here as a real driver's do, and repeat from run to run: torch's choice among free
 * blocks, and so its peak, depends on their order. */
static const word top = 0x600000000000;

static struct block *blocks; /* the highest first */
static size_t count, room;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

__attribute__((constructor)) static void survive_forks(void) { pthread_atfork(lock, unlock, unlock); }

/* Of the first block that starts at or below the address. */
static size_t position_of(word address) {
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (blocks[middle].start > address) low = middle + 1;
        else high = middle;
    }
    return low;
}

static void insert(struct block block) {
    if (count == room && !(blocks = realloc(blocks, (room = 2 * room + 64) * sizeof *blocks))) abort();
    size_t at = position_of(block.start);
    memmove(blocks + at + 1, blocks + at, (count++ - at) * sizeof *blocks);
    blocks[at] = block;
}

static word highest_gap(size_t size) {
    word end = top;
    for (size_t at = position_of(top); at < count; end = blocks[at++].start)
        if (((end - size) & -(word)GRANULE) >= blocks[at].start + blocks[at].size) break;
    return (end - size) & -(word)GRANULE;
}

word map_block(size_t size, enum kind kind) {
    if (size >= top) return 0;
    lock();
    void *start = mmap((void *)highest_gap(size), size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start != MAP_FAILED) insert((struct block){(word)start, size, kind});
    unlock();
    if (start == MAP_FAILED) return gpumatrix_unanswered("a request for more than the host will map", 0);
    madvise(start, size, MADV_NOHUGEPAGE); /* one written byte would take 2 MiB */
    madvise(start, size, MADV_DONTDUMP);
    return (word)start;
}

void add_block(struct block block) {
    lock();
    insert(block);
    unlock();
}

void remove_block(word start) {
    lock();
    size_t at = position_of(start);
    if (at < count && blocks[at].start == start) {
        if (blocks[at].kind != REGISTERED) munmap((void *)start, blocks[at].size);
        memmove(blocks + at, blocks + at + 1, (--count - at) * sizeof *blocks);
    }
    unlock();
}

struct block block_at(word address) {
    lock();
    size_t at = position_of(address);
    struct block found =
        at < count && address - blocks[at].start < blocks[at].size ? blocks[at] : (struct block){0};
    unlock();
    return found;
}

bool gpumatrix_is_on_card(word address) {
    enum kind kind = block_at(address).kind;
    return kind >= DEVICE && kind <= MANAGED;
}

/* Zeroes a range of a block, and gives its whole pages back to the host. */
void clear_pages(word start, size_t size) {
    word page = getpagesize(), first = (start + page - 1) & -page, last = (start + size) & -page;
    if (first >= last) first = last = start;
    memset((void *)start, 0, first - start);
    madvise((void *)first, last - first, MADV_DONTNEED);
    memset((void *)last, 0, start + size - last);
}
