/* Tells whether memory may be read, without the crash that trying would risk. */
#include "base.h"
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SMALLEST_PAGE = 4096 };

/* Linux copies a signal mask in before it looks at the request, which here is invalid and changes nothing. */
static bool can_read_page(word page) {
    enum { INVALID_REQUEST = -1, MASK_SIZE = 8 };
    int saved = errno;
    syscall(SYS_rt_sigprocmask, INVALID_REQUEST, page, NULL, MASK_SIZE);
    bool readable = errno != EFAULT;
    errno = saved;
    return readable;
}

bool can_read(const void *start, size_t size) {
    word end;
    if (__builtin_add_overflow((word)start, size, &end)) return false;
    /* Trying each page of a library would bring all its code in from the disk. */
    struct library *library = library_at(start);
    if (library) return library == library_at((void *)(end - 1));
    for (word page = (word)start / SMALLEST_PAGE * SMALLEST_PAGE; page < end; page += SMALLEST_PAGE)
        if (!can_read_page(page)) return false;
    return true;
}
