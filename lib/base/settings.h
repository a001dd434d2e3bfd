/* The settings of a job, read from gdrt_configure's overrides and then from the environment. */
#ifndef GDRT_BASE_SETTINGS_H
#define GDRT_BASE_SETTINGS_H

#include "base/fault.h"
#include "base/log.h"
#include "base/text.h"

enum { SETTING_TEXT_MAX = 4096, SETTING_COUNT_MAX = 16, SETTINGS_MAX = 64 };

typedef enum device_choice { DEVICE_AUTO, DEVICE_CUDA, DEVICE_HOST } device_choice_t;
typedef enum simd_choice { SIMD_AUTO, SIMD_AVX512, SIMD_AVX2, SIMD_PORTABLE } simd_choice_t;
typedef enum spill_choice { SPILL_CHOICE_DISK, SPILL_CHOICE_HOST, SPILL_CHOICE_NO } spill_choice_t;
typedef enum progress_choice {
    PROGRESS_CHOICE_AUTO,
    PROGRESS_CHOICE_BAR,
    PROGRESS_CHOICE_LINES,
    PROGRESS_CHOICE_OFF
} progress_choice_t;
enum {
    LOG_CHOICE_AUTO = LOG_LEVEL_DEBUG + 1
}; /* as `info`, but a short run says nothing of itself */

typedef struct port_choice {
    bool is_set;
    uint16_t number; /* 0 for any */
} port_choice_t;

#define LEAST_UNIX_TIME (SECOND * SECOND)

typedef struct settings {
    int device;   /* device_choice_t */
    int simd;     /* simd_choice_t */
    int spill;    /* spill_choice_t */
    int log;      /* log_level_t, or LOG_CHOICE_AUTO */
    int progress; /* progress_choice_t */
    bool summary;
    port_choice_t dashboard;
    bool scheduler_works;
    bool host_workers;
    bool bind;
    bool allow_tcp;
    bool pool;
    bool device_direct;
    amount_t host_memory;
    amount_t device_memory;
    amount_t lineage_memory;
    amount_t recycle_memory;
    uint64_t pending_memory;
    uint64_t allowed_deaths;
    uint64_t gpu_streams;
    uint64_t workers_per_gpu;
    uint64_t liveness_timeout;
    uint64_t join_timeout;
    uint64_t stale_timeout;
    uint64_t stall_timeout;
    uint64_t stall_signals, drain_signals; /* a bit for each */
    uint64_t drain_time;
    uint64_t deadline; /* 0 if unset, or NEVER; a time from the start, or a large one since 1970 */
    char scheduler_file[SETTING_TEXT_MAX];
    char join[SETTING_TEXT_MAX];
    char interface[SETTING_TEXT_MAX];
    char scheduler_interface[SETTING_TEXT_MAX];
    char scratch_dir[SETTING_TEXT_MAX];
    char checkpoint_dir[SETTING_TEXT_MAX];
    char trace[SETTING_TEXT_MAX];
} settings_t;

static inline log_level_t settings_log_level(const settings_t *settings)
{
    return settings->log == LOG_CHOICE_AUTO ? LOG_LEVEL_INFO : (log_level_t)settings->log;
}

typedef enum setting_type {
    SETTING_CHOICE,
    SETTING_CHOICES, /* a list of them, as a bit for each value but 0 */
    SETTING_SWITCH,
    SETTING_COUNT,
    SETTING_SIZE,
    SETTING_AMOUNT,
    SETTING_DURATION,
    SETTING_DEADLINE,
    SETTING_PORT,
    SETTING_TEXT,
} setting_type_t;

typedef struct setting_choice {
    const char *word;
    int value;
    bool is_alias; /* accepted, but not offered */
} setting_choice_t;

typedef struct setting {
    const char *name;
    setting_type_t type;
    size_t offset;        /* in settings_t */
    const char *fallback; /* NULL leaves the field zero */
    const char *unset;    /* what a job does then */
    const setting_choice_t *choices;
    const char *meaning;
} setting_t;

/* It ends with a setting that has no name. */
extern const setting_t settings_table[];
extern const setting_choice_t setting_signals[];

/* `value` must be among the choices. */
const char *setting_word(const setting_choice_t *choices, int value);

bool settings_load(settings_t *settings, fault_t *fault);

/* Sets one field from `text`, or to its default if that is NULL or blank. */
bool setting_read(const setting_t *setting, const char *text, settings_t *settings, fault_t *fault);
/* Its value in the usual spelling; "" if it has none. */
void setting_format(const setting_t *setting, const settings_t *settings,
                    char text[SETTING_TEXT_MAX]);

/* Describes the GDRT_ variables in the environment that are not settings; "" if there are none. */
void settings_find_typos(char warning[FAULT_TEXT_MAX]);

#endif
