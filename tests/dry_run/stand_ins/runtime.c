// Stands in for the CUDA runtime. It counts what is asked of the GPU, and computes nothing.
// Device memory is addresses with nothing behind them, each used once, and what is copied from it is zeros.
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { OK = 0, INVALID_VALUE = 1, NO_MEMORY = 2, NOT_WHILE_CAPTURING = 900, CAPTURE_INVALIDATED = 901 };
enum { TO_DEVICE = 1, TO_HOST = 2 };

// In a file named after the process, so that a test can watch a server. `Counters` in build.py mirrors it.
static struct {
    int64_t allocated, peak, refused_allocations;
    int64_t launches, uploads, downloads, waits;  // outside captured graphs
    int64_t captures, replays, replayed_launches;
    int64_t illegal_calls, stale_replays;
    int64_t capacity, captures_to_break;  // set by tests
} *counters;

__attribute__((constructor)) static void open_counters(void) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%d", getenv("DRY_RUN_COUNTERS"), getpid());
    int file = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    if (file < 0 || ftruncate(file, sizeof *counters)) abort();
    counters = mmap(NULL, sizeof *counters, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    counters->capacity = 80l << 30;
}

// Errors

static __thread int last_error;
static int fail(int error) { return last_error = error; }
int cudaPeekAtLastError(void) { return last_error; }
int cudaGetLastError(void) { int error = last_error; last_error = OK; return error; }

const char *cudaGetErrorString(int error) {
    return error == NO_MEMORY             ? "out of memory"
           : error == NOT_WHILE_CAPTURING ? "operation not permitted when stream is capturing"
           : error == CAPTURE_INVALIDATED ? "operation failed due to a previous error during capture"
                                          : "invalid argument";
}
const char *cudaGetErrorName(int error) { return cudaGetErrorString(error); }

// Capture, in global mode: while it lasts, no thread may allocate, free or wait.

// A captured upload keeps the host's address, and each replay reads that again.
typedef struct Upload { const void *source; size_t size; struct Upload *next; char bytes[]; } Upload;
typedef struct { int64_t launches; Upload *uploads; int is_invalid; } Graph;
static Graph *capturing;

static int forbid_in_capture(void) {
    if (!capturing) return OK;
    counters->illegal_calls += !capturing->is_invalid;
    capturing->is_invalid = 1;
    return fail(NOT_WHILE_CAPTURING);
}

// Kernels, and the generated routines of cuBLAS and cuDNN, all come here.
int stand_in_launch(void) {
    if (!capturing) return counters->launches++, OK;
    capturing->launches++;
    return capturing->is_invalid ? fail(CAPTURE_INVALIDATED) : OK;
}

int cudaStreamBeginCapture(void *stream, int mode) {
    if (forbid_in_capture()) return last_error;
    capturing = calloc(1, sizeof *capturing);
    if (counters->captures_to_break) counters->captures_to_break--, capturing->is_invalid = 1;
    return OK;
}

int cudaStreamEndCapture(void *stream, Graph **graph) {
    *graph = capturing && !capturing->is_invalid ? capturing : NULL;
    capturing = NULL;
    return *graph ? (counters->captures++, OK) : fail(CAPTURE_INVALIDATED);
}

int cudaStreamIsCapturing(void *stream, int *status) {
    *status = capturing ? 1 + capturing->is_invalid : 0;
    return OK;
}

int cudaGraphInstantiate(Graph **executable, Graph *graph) { *executable = graph; return OK; }

int cudaGraphLaunch(Graph *graph, void *stream) {
    counters->replays++;
    counters->replayed_launches += graph->launches;
    for (Upload *upload = graph->uploads; upload; upload = upload->next)
        counters->stale_replays += memcmp(upload->source, upload->bytes, upload->size) != 0;
    return forbid_in_capture();
}

int cudaDeviceSynchronize(void) { return counters->waits++, forbid_in_capture(); }
int cudaStreamSynchronize(void *stream) { return counters->waits++, forbid_in_capture(); }
int cudaEventSynchronize(void *event) { return counters->waits++, forbid_in_capture(); }

// Memory

typedef struct Block { char *start; size_t size; struct Block *next; } Block;
static Block *blocks;
static pthread_mutex_t blocks_lock = PTHREAD_MUTEX_INITIALIZER;
static char *next_address = (char *)(1l << 44);

static int is_allocated(const void *address, size_t size) {
    pthread_mutex_lock(&blocks_lock);
    Block *block = blocks;
    while (block && (char *)address < block->start) block = block->next;  // the highest is first
    int is_inside = block && (char *)address + size <= block->start + block->size;
    pthread_mutex_unlock(&blocks_lock);
    return is_inside;
}

int cudaMalloc(void **pointer, size_t size) {
    *pointer = NULL;
    if (forbid_in_capture()) return last_error;
    if (counters->allocated + (int64_t)size > counters->capacity)
        return counters->refused_allocations++, fail(NO_MEMORY);
    Block *block = malloc(sizeof *block);
    pthread_mutex_lock(&blocks_lock);
    *pointer = next_address;
    next_address += (size / 512 + 2) * 512;
    *block = (Block){*pointer, size, blocks};
    blocks = block;
    counters->allocated += size;
    if (counters->allocated > counters->peak) counters->peak = counters->allocated;
    pthread_mutex_unlock(&blocks_lock);
    return OK;
}

int cudaFree(void *pointer) {
    if (forbid_in_capture()) return last_error;
    pthread_mutex_lock(&blocks_lock);
    Block **link = &blocks;
    while (*link && (*link)->start != pointer) link = &(*link)->next;
    Block *block = *link;
    if (block) {
        *link = block->next;
        counters->allocated -= block->size;
        free(block);
    }
    pthread_mutex_unlock(&blocks_lock);
    return block || !pointer ? OK : fail(INVALID_VALUE);
}

int cudaMallocHost(void **pointer, size_t size) {
    return forbid_in_capture() ?: posix_memalign(pointer, 256, size) ? fail(NO_MEMORY) : OK;
}
int cudaHostAlloc(void **pointer, size_t size, unsigned flags) { return cudaMallocHost(pointer, size); }
int cudaFreeHost(void *pointer) { return forbid_in_capture() ?: (free(pointer), OK); }

int cudaMemGetInfo(size_t *available, size_t *total) {
    *total = counters->capacity;
    *available = counters->capacity - counters->allocated;
    return OK;
}

int cudaMemcpyAsync(void *target, const void *source, size_t size, int kind, void *stream) {
    if (size && (kind == TO_HOST || kind == TO_DEVICE) && !is_allocated(kind == TO_HOST ? source : target, size))
        return counters->illegal_calls++, fail(INVALID_VALUE);
    if (kind == TO_HOST) {  // in a capture, the host would go on before the bytes came
        memset(target, 0, size);
        return forbid_in_capture() ?: (counters->downloads++, OK);
    }
    if (kind == TO_DEVICE && !capturing) return counters->uploads++, OK;
    if (kind == TO_DEVICE) {
        Upload *upload = malloc(sizeof *upload + size);
        *upload = (Upload){source, size, capturing->uploads};
        memcpy(upload->bytes, source, size);
        capturing->uploads = upload;
    }
    return stand_in_launch();
}

int cudaMemcpy(void *target, const void *source, size_t size, int kind) {
    return forbid_in_capture() ?: cudaMemcpyAsync(target, source, size, kind, NULL);
}
int cudaMemset(void *target, int value, size_t size) { return forbid_in_capture() ?: stand_in_launch(); }

// Launches. The compiler's code for `kernel<<<grid, block>>>` pushes the sizes, and pops them again.

typedef struct { unsigned x, y, z; } Dim3;
static __thread Dim3 pushed_grid, pushed_block;

unsigned __cudaPushCallConfiguration(Dim3 grid, Dim3 block) {
    pushed_grid = grid, pushed_block = block;
    return OK;
}

int __cudaPopCallConfiguration(Dim3 *grid, Dim3 *block, size_t *shared, void **stream) {
    *grid = pushed_grid, *block = pushed_block, *shared = 0, *stream = NULL;
    return OK;
}

int cudaLaunchKernel(void *kernel, Dim3 grid, Dim3 block) {
    int is_possible = grid.x && grid.y && grid.z && grid.y <= 65535 && grid.z <= 65535
                      && block.x * block.y * block.z - 1 < 1024;
    return is_possible ? stand_in_launch() : (counters->illegal_calls++, fail(INVALID_VALUE));
}
int __cudaLaunchKernel(void *kernel, Dim3 grid, Dim3 block) { return cudaLaunchKernel(kernel, grid, block); }
int cudaLaunchHostFunc(void *stream, void (*function)(void *), void *data) { function(data); return OK; }
void *__cudaRegisterFatBinary(void *binary) { return binary; }

// The device: compute capability 9.0

int cudaGetDevice(int *device) { *device = 0; return OK; }
int cudaGetDeviceCount(int *count) { *count = 1; return OK; }
int cudaDriverGetVersion(int *version) { *version = 13000; return OK; }
int cudaRuntimeGetVersion(int *version) { *version = 13000; return OK; }

int cudaGetDeviceProperties(char *properties, int device) {
    // Offsets in CUDA 13's cudaDeviceProp, whose header is not needed for so few.
    static const int fields[][2] = {
        {292, 20},         // totalGlobalMem, upper half
        {296, 49152},      // sharedMemPerBlock
        {304, 65536},      // regsPerBlock
        {308, 32},         // warpSize
        {320, 1024},       // maxThreadsPerBlock
        {324, 1024},       {328, 1024},  {332, 64},     // maxThreadsDim
        {336, 2147483647}, {340, 65535}, {344, 65535},  // maxGridSize
        {360, 9},          // major
        {384, 132},        // multiProcessorCount
        {604, 2048},       // maxThreadsPerMultiProcessor
        {624, 233472},     // sharedMemPerMultiprocessor
        {672, 232448},     // sharedMemPerBlockOptin
    };
    memset(properties, 0, 1008);
    for (size_t place = 0; place < sizeof fields / sizeof *fields; place++)
        memcpy(properties + fields[place][0], &fields[place][1], sizeof(int));
    return OK;
}

int cudaDeviceGetAttribute(int *value, int attribute, int device) {
    static const int by_attribute[128] = {
        [1] = 1024, [5] = 2147483647, [8] = 49152, [10] = 32, [16] = 132, [39] = 2048, [75] = 9, [97] = 232448,
    };
    *value = attribute < 128 ? by_attribute[attribute] : 0;
    return OK;
}

int cudaFuncGetAttributes(int *attributes, void *kernel) {
    memset(attributes, 0, 40);
    attributes[6] = 1024;                // maxThreadsPerBlock
    attributes[8] = attributes[9] = 90;  // ptxVersion, binaryVersion
    return OK;
}

int cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *count) { *count = 2; return OK; }
