/* Notes of what happened: each is written once, and counted whenever it happens again. */
#include "ledger.h"
#include <stdarg.h>

struct note *note_for(enum note_kind kind, const char *library, const char *format, ...) {
    static struct note lost;
    struct note wanted, *notes = ledger()->notes;
    va_list values;
    va_start(values, format);
    vsnprintf(wanted.text, sizeof wanted.text, format, values);
    va_end(values);
    snprintf(wanted.library, sizeof wanted.library, "%s", library);
    for (uint64_t i = 0, used = totals()->notes_used; i < used; i++)
        if (notes[i].kind == kind && !strcmp(notes[i].text, wanted.text) &&
            !strcmp(notes[i].library, wanted.library))
            return &notes[i];
    struct note *note = NEW_ENTRY(notes);
    if (!note) return &lost;
    strcpy(note->library, wanted.library);
    strcpy(note->text, wanted.text);
    note->kind = kind;
    return note;
}

void count_hint(struct note *note) { note->count++; }

void count(struct note *note) {
    if (!note) return;
    note->count++;
    if (note->kind == REFUSED || note->kind == NO_MEMORY) set_stopped(true);
}

void count_no_memory(uint64_t bytes) {
    struct note *note = note_for(NO_MEMORY, "", "out of memory");
    note->bytes = bytes;
    count(note);
}
