/* A fake libcuda.so.1, so that the real probe runs without a GPU. fake_driver_work.c has the rest.
 *
 * FAKE_DRIVER_GPUS     "name,major.minor,MiB,prefetch;..."
 * FAKE_DRIVER_CUDA     what cuDriverGetVersion gives (default 13000)
 * FAKE_DRIVER_INIT     an error number for cuInit, or "crash" or "hang"
 * FAKE_DRIVER_LOG      a file that gets one line for each cuInit
 * FAKE_DRIVER_POISON   set by a test in its own process: the context is then poisoned
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct card { char name[100]; int major, minor, mebibytes, prefetch, number; };
static struct card all[16], visible[16];
static int count, initialised;

static void read_cards(void) {
    int total = 0, used;
    const char *text = getenv("FAKE_DRIVER_GPUS");
    while (text && total < 16) {
        struct card *c = &all[total];
        if (sscanf(text, "%99[^,],%d.%d,%d,%d%n", c->name, &c->major, &c->minor, &c->mebibytes,
                   &c->prefetch, &used) != 5) break;
        c->number = total++;
        text += used + (text[used] == ';');
    }
    const char *chosen = getenv("CUDA_VISIBLE_DEVICES");
    count = 0;
    if (!chosen) {
        memcpy(visible, all, sizeof all);
        count = total;
        return;
    }
    int number;
    while (count < 16 && sscanf(chosen, "%d%n", &number, &used) == 1 && number >= 0 && number < total) {
        visible[count++] = all[number];
        chosen += used + (chosen[used] == ',');
    }
}

int cuInit(unsigned flags) {
    const char *log = getenv("FAKE_DRIVER_LOG"), *fault = getenv("FAKE_DRIVER_INIT");
    if (log) {
        FILE *file = fopen(log, "a");
        fputs("cuInit\n", file);
        fclose(file);
    }
    if (fault && !strcmp(fault, "crash")) raise(SIGSEGV);
    if (fault && !strcmp(fault, "hang")) for (;;) pause();
    if (fault) return atoi(fault);
    read_cards();
    initialised = count > 0;
    return count ? 0 : 100;
}

int cuDriverGetVersion(int *version) {
    *version = getenv("FAKE_DRIVER_CUDA") ? atoi(getenv("FAKE_DRIVER_CUDA")) : 13000;
    return 0;
}

int cuDeviceGetCount(int *found) { *found = count; return initialised ? 0 : 3; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return ordinal < count ? 0 : 101; }

int cuDeviceGetName(char *name, int size, int device) {
    snprintf(name, size, "%s", visible[device].name);
    return 0;
}

int cuDeviceTotalMem_v2(size_t *bytes, int device) {
    *bytes = (size_t)visible[device].mebibytes << 20;
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    if (device >= count) return 101;
    const struct card *c = &visible[device];
    int answers[] = {[16] = 132, [39] = 2048, [75] = c->major, [76] = c->minor, [81] = 233472, [89] = c->prefetch,
                     [97] = 232448};
    *value = attribute >= 0 && attribute <= 97 ? answers[attribute] : 0;
    return 0;
}

int cuDeviceComputeCapability(int *major, int *minor, int device) {
    *major = visible[device].major;
    *minor = visible[device].minor;
    return 0;
}

int cuCtxGetCurrent(void **context) { *context = getenv("FAKE_DRIVER_POISON") ? all : NULL; return 0; }
int cuCtxSynchronize(void) { return getenv("FAKE_DRIVER_POISON") ? 710 : 0; }
