/* Deciding whether a worker uses CUDA, and loading the plug-in if so. */
#ifndef GDRT_RUNTIME_GPUS_H
#define GDRT_RUNTIME_GPUS_H

#include "base/settings.h"
#include "device/device.h"

typedef struct gpus {
    const gpu_plugin_t *plugin;
    uint32_t count; /* 0 for a host worker */
    gpu_identity_t visible[GPU_MAX_VISIBLE];
} gpus_t;

/* Fails if CUDA was asked for, or the job was given GPUs, and it cannot be used. When it falls back
 * to the host unasked, `notice` says so; otherwise it is left alone. */
bool gpus_discover(gpus_t *gpus, device_choice_t choice, char notice[FAULT_TEXT_MAX],
                   fault_t *fault);

/* Adds the way out to the reason why CUDA cannot start. Always false. */
bool gpus_explain_failure(fault_t *fault);

/* Whether a value of CUDA_VISIBLE_DEVICES is one of those that mean "none". */
bool gpus_are_hidden_by(const char *list);

/* All zero if the plug-in is missing or does not load. It creates no context. */
gpu_versions_t gpus_read_versions(void);

/* How many GPUs the job has on this node, as far as that shows without starting CUDA. Only Slurm's
 * count is sure, so there is no guess where some rank of the node asks the driver. */
uint32_t gpus_count_granted(device_choice_t choice, bool driver_is_asked);

#endif
