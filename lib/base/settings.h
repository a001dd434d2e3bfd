/* The settings of a job, read from gdrt_configure's overrides and then from the environment. */
#ifndef GDRT_BASE_SETTINGS_H
#define GDRT_BASE_SETTINGS_H

#include "base/fault.h"
#include "base/text.h"

enum { SETTING_TEXT_MAX = 4096, SETTING_COUNT_MAX = 16 };

typedef enum device_choice { DEVICE_AUTO, DEVICE_CUDA, DEVICE_HOST } device_choice_t;
typedef enum simd_choice { SIMD_AUTO, SIMD_AVX512, SIMD_AVX2, SIMD_PORTABLE } simd_choice_t;

typedef struct settings {
    int device; /* device_choice_t */
    int simd;   /* simd_choice_t */
    int log;    /* log_level_t */
    bool scheduler_works;
    bool host_workers;
    bool bind;
    bool allow_tcp;
    bool pool;
    bool device_direct;
    amount_t host_memory;
    amount_t device_memory;
    uint64_t pending_memory;
    uint64_t gpu_streams;
    uint64_t workers_per_gpu;
    uint64_t liveness_timeout;
    char interface[SETTING_TEXT_MAX];
    char scheduler_interface[SETTING_TEXT_MAX];
    char scratch_dir[SETTING_TEXT_MAX];
} settings_t;

bool settings_load(settings_t *settings, fault_t *fault);

/* Describes the GDRT_ variables in the environment that are not settings; "" if there are none. */
void settings_find_typos(char warning[FAULT_TEXT_MAX]);

#endif
