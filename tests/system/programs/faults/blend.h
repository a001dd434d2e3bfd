/* A kind of task, each word of whose output depends on every word of its inputs. */
#ifndef GDRT_TESTS_SYSTEM_FAULTS_BLEND_H
#define GDRT_TESTS_SYSTEM_FAULTS_BLEND_H

#include "jobs/scenario.h"

enum { MOST_INPUTS = 3 };

typedef struct blend {
    uint64_t salt, n_words;
} blend_t;

typedef struct words {
    const uint64_t *at;
    size_t count;
} words_t;

void blend_words(blend_t blend, const words_t *inputs, uint32_t n_inputs, uint64_t *out);
/* To be freed. */
uint64_t *blend_of_nothing(blend_t blend);

void register_blend(void);
gdrt_future_t *submit_blend(gdrt_t *rt, blend_t blend, gdrt_future_t **inputs, uint32_t n);
/* Makes a task's output. A fault may strike meanwhile. */
gdrt_status_t return_blend(gdrt_task_t *task, blend_t blend, const words_t *inputs,
                           uint32_t n_inputs);

#endif
