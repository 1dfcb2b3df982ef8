/* Streams, events and captured graphs. All work is over as soon as it is asked for. */
#include "driver.h"

enum capturing { NOT_CAPTURING, CAPTURING, INVALIDATED };
enum { LAST_DEFAULT_STREAM = 2 };

/* It is also its own executable graph. It is never freed, since streams and events may still name it. */
struct graph {
    enum capturing state;
    uint64_t id;
    size_t nodes;
};
struct stream {
    unsigned flags;
    int priority;
    struct graph *graph;
};
struct event {
    bool is_timed, is_recorded;
    struct graph *graph;
};

static struct graph *newest_graph;

static struct stream *stream_of(word handle) {
    static __thread struct stream default_stream;
    return handle > LAST_DEFAULT_STREAM ? (struct stream *)handle : &default_stream;
}

static struct graph *if_capturing(struct graph *graph) { return graph && graph->state ? graph : NULL; }
static struct graph *capture_of(word stream) { return if_capturing(stream_of(stream)->graph); }

/* Captured work has not run, so nothing can wait for it. */
static int wait_for(struct graph *graph) {
    if (!if_capturing(graph)) return SUCCESS;
    graph->state = INVALIDATED;
    return STREAM_CAPTURE_UNSUPPORTED;
}

int wait_for_all_streams(void) { return wait_for(newest_graph); }

void gpumatrix_add_work(word stream) {
    if (capture_of(stream)) capture_of(stream)->nodes++;
}

/* ---- Streams ---- */

API int cuStreamCreateWithPriority(struct stream **stream, unsigned flags, int priority) {
    WHEN_READY();
    *stream = zeroed(sizeof **stream);
    **stream = (struct stream){flags, priority, NULL};
    return SUCCESS;
}

API int cuStreamCreate(struct stream **stream, unsigned flags) {
    return cuStreamCreateWithPriority(stream, flags, 0);
}

API int cuStreamDestroy_v2(word stream) {
    if (stream <= LAST_DEFAULT_STREAM) return INVALID_HANDLE;
    free((void *)stream);
    return SUCCESS;
}

API int cuStreamGetFlags(word stream, unsigned *flags) {
    *flags = stream_of(stream)->flags;
    return readiness();
}

API int cuStreamGetPriority(word stream, int *priority) {
    *priority = stream_of(stream)->priority;
    return readiness();
}

API int cuStreamGetId(word stream, uint64_t *id) {
    *id = stream;
    return readiness();
}

API int cuStreamGetCtx(word stream, void **context) {
    *context = primary_context();
    return readiness();
}

API int cuStreamSynchronize(word stream) { return readiness() ?: wait_for(capture_of(stream)); }
ALIAS(cuStreamQuery, cuStreamSynchronize)

API int cuLaunchHostFunc(word stream, void (*callback)(void *), void *data) {
    if (capture_of(stream)) return gpumatrix_unanswered("a host function in a graph", NOT_SUPPORTED);
    callback(data);
    return SUCCESS;
}

API int cuStreamAddCallback(word stream, void (*callback)(word, int, void *), void *data) {
    if (capture_of(stream)) return wait_for(capture_of(stream));
    callback(stream, SUCCESS, data);
    return SUCCESS;
}

/* ---- Events ---- */

API int cuEventCreate(struct event **event, unsigned flags) {
    enum { DISABLE_TIMING = 2 };
    WHEN_READY();
    *event = zeroed(sizeof **event);
    (*event)->is_timed = !(flags & DISABLE_TIMING);
    return SUCCESS;
}

API int cuEventDestroy_v2(struct event *event) {
    free(event);
    return event ? SUCCESS : INVALID_HANDLE;
}

API int cuEventRecord(struct event *event, word stream) {
    if (!event) return INVALID_HANDLE;
    event->is_recorded = true;
    event->graph = capture_of(stream);
    return readiness();
}
ALIAS(cuEventRecordWithFlags, cuEventRecord)

API int cuEventSynchronize(struct event *event) {
    return event ? readiness() ?: wait_for(event->graph) : INVALID_HANDLE;
}
ALIAS(cuEventQuery, cuEventSynchronize)

API int cuStreamWaitEvent(word stream, struct event *event) {
    if (!event) return INVALID_HANDLE;
    if (if_capturing(event->graph)) stream_of(stream)->graph = event->graph;
    return readiness();
}

/* Long enough that tuners, which repeat a kernel for a fixed time, are soon done. */
API int cuEventElapsedTime(float *milliseconds, struct event *start, struct event *end) {
    if (!start || !end || !start->is_timed || !end->is_timed || !start->is_recorded || !end->is_recorded)
        return INVALID_HANDLE;
    *milliseconds = 10;
    gpumatrix_note_made_up_read("a time measured on the card", false);
    return SUCCESS;
}
ALIAS(cuEventElapsedTime_v2, cuEventElapsedTime)

/* ---- Graphs ---- */

API int cuStreamBeginCapture_v2(word stream) {
    static _Atomic uint64_t captures;
    WHEN_READY();
    if (capture_of(stream)) return ILLEGAL_STATE;
    if (stream < LAST_DEFAULT_STREAM) return STREAM_CAPTURE_UNSUPPORTED;
    struct graph *graph = zeroed(sizeof *graph);
    *graph = (struct graph){CAPTURING, ++captures, 0};
    newest_graph = stream_of(stream)->graph = graph;
    return SUCCESS;
}

API int cuStreamEndCapture(word stream, struct graph **graph) {
    struct graph *captured = capture_of(stream);
    if (!captured) return ILLEGAL_STATE;
    *graph = captured->state == CAPTURING ? captured : NULL;
    captured->state = NOT_CAPTURING;
    return *graph ? SUCCESS : STREAM_CAPTURE_INVALIDATED;
}

API int cuStreamGetCaptureInfo_v3(word stream, enum capturing *state, uint64_t *id, struct graph **graph,
                                  void **last_nodes, void **edges, size_t *count) {
    struct graph *captured = capture_of(stream);
    *state = captured ? captured->state : NOT_CAPTURING;
    if (!captured) return readiness();
    if (last_nodes) *last_nodes = NULL; /* later work need wait for nothing */
    if (edges) *edges = NULL;
    if (id) *id = captured->id;
    if (graph) *graph = captured;
    if (count) *count = 0;
    return SUCCESS;
}

API int cuStreamGetCaptureInfo_v2(word stream, enum capturing *state, uint64_t *id, struct graph **graph,
                                  void **last_nodes, size_t *count) {
    return cuStreamGetCaptureInfo_v3(stream, state, id, graph, last_nodes, NULL, count);
}

API int cuStreamGetCaptureInfo(word stream, enum capturing *state, uint64_t *id) {
    return cuStreamGetCaptureInfo_v2(stream, state, id, NULL, NULL, NULL);
}

API int cuStreamIsCapturing(word stream, enum capturing *state) {
    return cuStreamGetCaptureInfo(stream, state, NULL);
}

API int cuThreadExchangeStreamCaptureMode(int *mode) {
    static __thread int current;
    int before = current;
    current = *mode;
    *mode = before;
    return SUCCESS;
}

API int cuGraphGetNodes(struct graph *graph, void **nodes, size_t *count) {
    if (nodes) return gpumatrix_unanswered("a question about a graph's nodes", NOT_SUPPORTED);
    *count = graph->nodes;
    return SUCCESS;
}

API int cuGraphInstantiateWithFlags(struct graph **executable, struct graph *graph) {
    *executable = graph;
    return graph ? readiness() : INVALID_VALUE;
}

API int cuGraphLaunch(struct graph *graph, word stream) {
    if (!graph) return INVALID_VALUE;
    gpumatrix_add_work(stream);
    gpumatrix_touch_anything();
    return readiness();
}

NO_EFFECT(cuGraphDestroy)
NO_EFFECT(cuGraphExecDestroy)
NO_EFFECT(cuGraphUpload)
