/* A hash table from handles and addresses to records, and the lock that guards every one of them. */
#include "base.h"
#include <pthread.h>

struct row {
    word key;
    void *value;
    struct row *next;
};

static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

/* Never held across a call of the driver or the dynamic loader, which have locks of their own. */
void lock(void) { pthread_mutex_lock(&mutex); }
void unlock(void) { pthread_mutex_unlock(&mutex); }

static void renew_lock(void) { mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP; }

__attribute__((constructor)) static void survive_forks(void) { pthread_atfork(lock, unlock, renew_lock); }

void *zeroed(size_t size) {
    void *memory = calloc(1, size);
    if (!memory) abort();
    return memory;
}

static struct row **place_of(struct table *table, word key) {
    struct row **place = &table->rows[(key * 0x9E3779B97F4A7C15u >> 32) & (table->size - 1)];
    while (*place && (*place)->key != key) place = &(*place)->next;
    return place;
}

static void grow(struct table *table) {
    struct table old = *table;
    table->size = old.size ? old.size * 4 : 64;
    table->rows = zeroed(table->size * sizeof *table->rows);
    for (size_t i = 0; i < old.size; i++)
        for (struct row *row = old.rows[i], *next; row; row = next) {
            next = row->next;
            row->next = NULL;
            *place_of(table, row->key) = row;
        }
    free(old.rows);
}

static void remove_row(struct table *table, struct row **place) {
    struct row *row = *place;
    *place = row->next;
    free(row);
    table->used--;
}

void *table_get(struct table *table, word key) {
    lock();
    struct row *row = table->used ? *place_of(table, key) : NULL;
    void *value = row ? row->value : NULL;
    unlock();
    return value;
}

void table_put(struct table *table, word key, void *value) {
    lock();
    if (table->used >= table->size) grow(table);
    struct row **place = place_of(table, key);
    if (!*place) {
        *place = zeroed(sizeof **place);
        (*place)->key = key;
        table->used++;
    }
    (*place)->value = value;
    unlock();
}

void *table_take(struct table *table, word key) {
    lock();
    void *value = table_get(table, key);
    if (value) remove_row(table, place_of(table, key));
    unlock();
    return value;
}

void table_drop_if(struct table *table, bool (*drops)(void *value, word context), word context) {
    lock();
    for (size_t i = 0; i < table->size; i++)
        for (struct row **place = &table->rows[i]; *place;)
            if (drops((*place)->value, context)) remove_row(table, place);
            else place = &(*place)->next;
    unlock();
}
