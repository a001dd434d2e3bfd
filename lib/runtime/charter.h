/* What rank 0 decides for every peer, and the kinds on which they must agree. */
#ifndef GDRT_RUNTIME_CHARTER_H
#define GDRT_RUNTIME_CHARTER_H

#include "client/kinds.h"
#include "client/resume.h"
#include "net/net.h"

/* It travels as bytes, over MPI or in a welcome. */
typedef struct charter {
    net_token_t token;
    uint64_t job_id; /* no secret: it is in the name of the job's folder */
    uint64_t liveness_timeout;
    uint64_t kind_list_size;
    uint8_t is_supervised, is_published;
    uint8_t joins;       /* these ranks are to be guests, and will get their host's charter */
    uint8_t forbids_tcp; /* some founder does */
    uint8_t detail;      /* detail_t */
    resume_terms_t resume;
} charter_t;

void kind_list_write(writer_t *list, const kinds_t *kinds);
/* Fails unless a rank's list matches rank 0's. The fault speaks as that rank. */
bool kind_list_compare(reader_t here, reader_t on_rank_0, fault_t *fault);
/* Replaces the library's own kinds by all those of the list, for a process that only submits. The
 * names stay in the list. */
bool kind_list_adopt(kinds_t *kinds, reader_t list, fault_t *fault);

#endif
