/* Keeps a child under the profile when its parent gives it a clean environment, as tox and `env -i` do.
 *
 * The exec functions may run between vfork and exec, where nothing may be allocated or locked.
 */
#include "../driver/driver.h"
#include "../ledger/ledger.h"
#include <spawn.h>
#include <stdarg.h>
#include <unistd.h>

enum { MOST_KEPT = 32 };
static const char *const kept_names[] = {
    "GPUMATRIX_PROFILE=", "GPUMATRIX_LEDGER=", "GPUMATRIX_FLOORS=", "GPUMATRIX_PTX="};
static char guard[] = "GPUMATRIX_NO_MANAGED_MEMORY=1";
static char *kept[MOST_KEPT], *preloaded;
static char *startup; /* `PYTHONPATH=` and the folder that gives a simulation's tensors their values */
static size_t kept_count;

typedef int (*exec_function)(const char *, char *const *, char *const *);
static exec_function real_execve, real_execvpe;
static __typeof__(posix_spawn) *real_spawn, *real_spawnp;
static __typeof__(fexecve) *real_fexecve;

static void find_real_functions(void) {
    real_execve = real_dlsym(RTLD_NEXT, "execve");
    real_execvpe = real_dlsym(RTLD_NEXT, "execvpe");
    real_fexecve = real_dlsym(RTLD_NEXT, "fexecve");
    real_spawn = real_dlsym(RTLD_NEXT, "posix_spawn");
    real_spawnp = real_dlsym(RTLD_NEXT, "posix_spawnp");
}

/* The profile's own caches lie in the folder that holds that of its PTX. */
static bool is_kept(const char *variable) {
    const char *ptx = getenv("GPUMATRIX_PTX"), *slash = ptx ? strrchr(ptx, '/') : NULL,
               *value = strchr(variable, '=');
    for (size_t i = 0; i < COUNT(kept_names); i++)
        if (starts_with(variable, kept_names[i])) return true;
    if (starts_with(variable, "GPUMATRIX_STARTUP=") || starts_with(variable, "TRITON_LIBCUDA_PATH="))
        return profile()->simulated;
    return slash && value && !strncmp(value + 1, ptx, slash - ptx + 1);
}

__attribute__((constructor)) static void remember_environment(void) {
    find_real_functions();
    const char *own = library_at(kept_names)->path;
    int size = simulated_driver() && simulated_runtime()
                   ? asprintf(&preloaded, "LD_PRELOAD=%s:%s:%s", own, simulated_runtime()->path,
                              simulated_driver()->path)
                   : asprintf(&preloaded, "LD_PRELOAD=%s", own);
    if (size < 0) preloaded = NULL;
    const char *folder = profile()->simulated ? getenv("GPUMATRIX_STARTUP") : NULL;
    if (!folder || asprintf(&startup, "PYTHONPATH=%s", folder) < 0) startup = NULL;
    for (char **variable = environ; *variable && kept_count < MOST_KEPT; variable++)
        if (is_kept(*variable)) kept[kept_count++] = strdup(*variable);
}

static const char *named_like(const char *variable, char *const *environment) {
    for (; environment && *environment; environment++)
        if (!strncmp(*environment, variable, strchr(variable, '=') - variable + 1)) return *environment;
    return NULL;
}

static size_t length_of(char *const *environment) {
    size_t length = 0;
    while (environment && environment[length]) length++;
    return length;
}

struct room {
    char **variables, *preload, *python_path;
};
#define ROOM_TO_JOIN(ours, name, environment) \
    __builtin_alloca(strlen(ours ?: "") + strlen(named_like(name, environment) ?: "") + 2)
#define ROOM_FOR(environment) \
    ((struct room){__builtin_alloca((length_of(environment) + MOST_KEPT + 4) * sizeof(char *)), \
                   ROOM_TO_JOIN(preloaded, "LD_PRELOAD=", environment), \
                   ROOM_TO_JOIN(startup, "PYTHONPATH=", environment)})

static char *joined(char *room, const char *ours, const char *theirs) {
    const char *rest = theirs ? strchr(theirs, '=') + 1 : "";
    stpcpy(stpcpy(stpcpy(room, ours), *rest ? ":" : ""), rest);
    return room;
}

static bool names_any_kept(char *const *environment) {
    for (size_t i = 0; i < COUNT(kept_names); i++)
        if (named_like(kept_names[i], environment)) return true;
    return false;
}

/* A parent that keeps the library and only some of its settings means it, as the probe of the real card does.
 * The guard against managed memory is the machine's, so no parent takes that away. */
static char *const *restored(char *const *environment, struct room room) {
    if (!real_execve) find_real_functions();
    const char *theirs = named_like("LD_PRELOAD=", environment);
    bool has_library = theirs && strstr(theirs, "libgpumatrix-"), guarded = forbids_managed_memory();
    if (!has_library && (!preloaded || strchr(preloaded, ' '))) return environment;
    bool is_meant = has_library && names_any_kept(environment);
    const char *their_guard = guarded ? named_like(guard, environment) : NULL;
    char **next = room.variables;
    if (guarded) *next++ = guard;
    if (!has_library) *next++ = joined(room.preload, preloaded, theirs);
    const char *their_path = startup ? named_like(startup, environment) : NULL;
    if (startup && their_path && starts_with(their_path, startup)) *next++ = (char *)their_path;
    else if (startup) *next++ = joined(room.python_path, startup, their_path);
    for (char *const *each = environment; each && *each; each++)
        if (*each != their_guard && *each != their_path && (has_library || *each != theirs)) *next++ = *each;
    for (size_t i = 0; !is_meant && i < kept_count; i++)
        if (!named_like(kept[i], environment)) *next++ = kept[i];
    *next = NULL;
    return room.variables;
}

EXPORTED int execve(const char *path, char *const arguments[], char *const environment[]) {
    struct room room = ROOM_FOR(environment);
    environment = restored(environment, room);
    return real_execve(path, arguments, environment);
}

EXPORTED int execvpe(const char *name, char *const arguments[], char *const environment[]) {
    struct room room = ROOM_FOR(environment);
    environment = restored(environment, room);
    return real_execvpe(name, arguments, environment);
}

EXPORTED int execv(const char *path, char *const arguments[]) { return execve(path, arguments, environ); }
EXPORTED int execvp(const char *name, char *const arguments[]) { return execvpe(name, arguments, environ); }

EXPORTED int fexecve(int file, char *const arguments[], char *const environment[]) {
    struct room room = ROOM_FOR(environment);
    environment = restored(environment, room);
    return real_fexecve(file, arguments, environment);
}

static int exec_list(exec_function exec, const char *path, const char *first, va_list rest,
                     bool has_environment) {
    va_list counted;
    va_copy(counted, rest);
    size_t count = 0;
    for (const char *each = first; each; each = va_arg(counted, char *)) count++;
    va_end(counted);
    char *arguments[count + 1];
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++) arguments[i] = va_arg(rest, char *);
    return exec(path, arguments, has_environment ? va_arg(rest, char **) : environ);
}

#define REPLACE_LIST(symbol, exec, has_environment) \
    EXPORTED int symbol(const char *path, const char *first, ...) { \
        va_list rest; \
        va_start(rest, first); \
        int failed = exec_list(exec, path, first, rest, has_environment); \
        va_end(rest); \
        return failed; \
    }
REPLACE_LIST(execl, execve, false)
REPLACE_LIST(execle, execve, true)
REPLACE_LIST(execlp, execvpe, false)

#define REPLACE_SPAWN(symbol, real) \
    EXPORTED int symbol(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions, \
                        const posix_spawnattr_t *attributes, char *const arguments[], \
                        char *const environment[]) { \
        struct room room = ROOM_FOR(environment); \
        environment = restored(environment, room); \
        return real(child, path, actions, attributes, arguments, environment); \
    }
REPLACE_SPAWN(posix_spawn, real_spawn)
REPLACE_SPAWN(posix_spawnp, real_spawnp)

/* ---- system and popen take no environment, so their shell is told to restore it and to start anew ---- */

static void write_quoted(FILE *out, const char *text) {
    fputs(" '", out);
    for (; *text; text++)
        if (*text == '\'') fputs("'\\''", out);
        else fputc(*text, out);
    fputc('\'', out);
}

/* NULL where nothing is missing. */
static char *restoring(const char *command) {
    struct room room = ROOM_FOR(environ);
    struct bytes script = {0};
    FILE *out = NULL;
    for (char *const *each = restored(environ, room); command && each && *each; each++) {
        const char *present = strchr(*each, '=') ? named_like(*each, environ) : *each;
        if (present && !strcmp(present, *each)) continue;
        if (!out && (out = open_memstream(&script.data, &script.size))) fputs("export", out);
        if (out) write_quoted(out, *each);
    }
    if (!out) return NULL;
    fputs("; exec /bin/sh -c", out);
    write_quoted(out, command);
    fputs(" sh", out);
    fclose(out);
    return script.data;
}

EXPORTED int system(const char *command) {
    char *script = restoring(command);
    int status = ((__typeof__(&system))real_dlsym(RTLD_NEXT, "system"))(script ?: command);
    free(script);
    return status;
}

EXPORTED FILE *popen(const char *command, const char *mode) {
    char *script = restoring(command);
    FILE *pipe = ((__typeof__(&popen))real_dlsym(RTLD_NEXT, "popen"))(script ?: command, mode);
    free(script);
    return pipe;
}
