/* A worker's device: the host's cores, or one GPU behind a plug-in. */
#ifndef GDRT_DEVICE_DEVICE_H
#define GDRT_DEVICE_DEVICE_H

#include "device/kernels.h"
#include "device/routing.h"

typedef struct device device_t;

typedef enum gpu_space {
    GPU_SPACE_DEVICE, /* allocated so that other processes can map it */
    GPU_SPACE_PINNED, /* page-locked host memory; ordinary, once the GPU has failed */
} gpu_space_t;

enum { GPU_MAX_TASK_STREAMS = 16 };

typedef enum gpu_stream {
    GPU_STREAM_UPLOAD,   /* staging copies, which must not wait for tasks */
    GPU_STREAM_DOWNLOAD, /* likewise */
    /* The first of several, all ordered with CUDA's legacy default stream, in case a task launches
       there. */
    GPU_STREAM_TASK,
    GPU_STREAM_COUNT = GPU_STREAM_TASK + GPU_MAX_TASK_STREAMS,
} gpu_stream_t;

typedef enum gpu_inquiry {
    GPU_AS_SEEN, /* by the device's earlier calls, which costs next to nothing */
    GPU_ASK,
} gpu_inquiry_t;

/* Any thread may call these, also while another runs an operator. Each makes the GPU current. */
typedef struct gpu_ops {
    /* Makes the GPU current on this thread, as tasks and UCX need it to be. */
    bool (*make_current)(device_t *device, fault_t *fault);
    /* For a thread of the library's: its calls are no part of a graph that another is capturing. */
    void (*own_thread)(void);
    /* A named range on this thread, for Nsight. They nest, and cost next to nothing without it. */
    void (*range_begin)(const char *name);
    void (*range_end)(void);
    bool (*memory_info)(device_t *device, size_t *free_bytes, size_t *total_bytes, fault_t *fault);
    /* Aligned to KERNEL_ALIGNMENT. Fails with GDRT_ERR_MEMORY, and stays usable, when full. */
    void *(*allocate)(device_t *device, gpu_space_t space, size_t size, fault_t *fault);
    void (*release)(device_t *device, gpu_space_t space, void *block);

    /* Fails unless the application's pointer is into this GPU's memory, or the host's, as it says.
     */
    bool (*check_pointer)(device_t *device, const void *pointer, bool on_device, fault_t *fault);

    /* The native handle of one of the device's streams. */
    void *(*stream)(device_t *device, gpu_stream_t which);
    /* Queues a copy in any direction. Both buffers must live until the stream has passed it. */
    bool (*copy)(device_t *device, gpu_stream_t stream, void *to, const void *from, size_t size,
                 fault_t *fault);
    bool (*synchronize)(device_t *device, gpu_stream_t stream, fault_t *fault);
    /* Fails if a launch from this thread has failed since the last call, and clears that error. */
    bool (*check_launches)(device_t *device, fault_t *fault);
    /* Fails, from then on, once the GPU has had an error that lasts as long as the process. Its
     * memory is then lost. Never waits. */
    bool (*check_health)(device_t *device, gpu_inquiry_t inquiry, fault_t *fault);

    /* Marks the present end of a stream. */
    void *(*event_record)(device_t *device, gpu_stream_t stream, fault_t *fault);
    /* The same for a stream of the application's, by its native handle. */
    void *(*event_record_on)(device_t *device, void *stream, fault_t *fault);
    bool (*event_wait)(device_t *device, void *event, fault_t *fault);
    /* Never waits. Fails if the work before the event did. */
    bool (*event_poll)(device_t *device, void *event, bool *reached, fault_t *fault);
    void (*event_release)(device_t *device, void *event);
} gpu_ops_t;

/* A back end's own struct starts with this one. */
struct device {
    const char *name;           /* "host" or "cuda" */
    const kernels_t *kernels;   /* one thread at a time */
    const gpu_ops_t *gpu;       /* NULL on the host, whose memory is the host pool */
    const gpu_router_t *router; /* likewise NULL */
    int ordinal;                /* of a GPU, in this process */
    void (*close)(device_t *device);
};

/* The host back end. Operators use the calling thread and up to `threads - 1` more, which start on
 * first use with the CPU mask of the thread that opened it. `simd` caps the vector instructions
 * that are used. */
typedef enum host_simd { HOST_SIMD_PORTABLE, HOST_SIMD_AVX2, HOST_SIMD_AVX512 } host_simd_t;
device_t *host_device_open(unsigned threads, host_simd_t simd, fault_t *fault);

enum { GPU_PLUGIN_VERSION = 3, GPU_MAX_VISIBLE = 64 };

/* Ordinals differ between processes, so a GPU is known by these. */
typedef struct gpu_identity {
    char bus_id[16];  /* lower case: "0000:03:00.0" */
    uint8_t uuid[16]; /* tells apart MIG instances, which share a bus id */
} gpu_identity_t;

/* As CUDA counts them, so that 12040 is 12.4; 0 for what is missing. */
typedef struct gpu_versions {
    int runtime, driver;
} gpu_versions_t;

/* What a plug-in exports, under the name GPU_PLUGIN_SYMBOL. */
typedef struct gpu_plugin {
    uint32_t version;
    /* Lists the visible GPUs by ordinal, without creating a context. A driver that sees none is no
     * failure; a missing or broken one is. */
    bool (*list)(gpu_identity_t gpus[GPU_MAX_VISIBLE], uint32_t *count, fault_t *fault);
    /* The ordinal of the GPU that the application has made current on this thread. */
    bool (*current)(uint32_t *ordinal, fault_t *fault);
    /* Makes that one current again, if the process uses it. There is nobody to tell of a failure.
     */
    void (*restore)(uint32_t ordinal);
    device_t *(*open)(uint32_t ordinal, fault_t *fault);
    gpu_versions_t (*versions)(void);
} gpu_plugin_t;

#define GPU_PLUGIN_SYMBOL "gdrt_gpu_plugin"

#endif
