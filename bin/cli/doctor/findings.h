/* What the doctor has to say, each with its fix. What many ranks share is said once. */
#ifndef GDRT_CLI_DOCTOR_FINDINGS_H
#define GDRT_CLI_DOCTOR_FINDINGS_H

#include "base/fault.h"

#define NO_RANK UINT32_MAX

typedef enum severity {
    SEVERITY_ERROR, /* a job would not run, or would go wrong */
    SEVERITY_WARNING,
    SEVERITY_NOTE,
    SEVERITY_COUNT,
} severity_t;

extern const char *const severity_names[SEVERITY_COUNT];

typedef struct finding {
    severity_t severity;
    const char *topic;
    char text[FAULT_TEXT_MAX], fix[FAULT_TEXT_MAX];
    bool *ranks; /* whether it is about each; about none if it is about the job */
} finding_t;

typedef struct findings {
    uint32_t n_ranks;
    finding_t *items; /* the gravest first */
    size_t count, capacity;
} findings_t;

/* What a finding is about. */
typedef struct subject {
    severity_t severity;
    const char *topic; /* a literal */
    uint32_t rank;     /* or NO_RANK */
} subject_t;

__attribute__((format(printf, 4, 5))) void findings_add(findings_t *findings, subject_t subject,
                                                        const char *fix, const char *format, ...);
/* From a message of the library's, "what; fix". `fix` is for one that offers none. */
void findings_add_message(findings_t *findings, subject_t subject, const char *message,
                          const char *fix);
size_t findings_count(const findings_t *findings, severity_t severity);
void findings_free(findings_t *findings);

/* Gives `memory` back, or ends the program if that is NULL. */
void *must_have(void *memory);

#endif
