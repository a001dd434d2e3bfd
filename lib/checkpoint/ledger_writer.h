/* What the folder needs of a writer, besides ledger.h. */
#ifndef GDRT_CHECKPOINT_LEDGER_WRITER_H
#define GDRT_CHECKPOINT_LEDGER_WRITER_H

#include "checkpoint/ledger.h"

uint64_t ledger_writer_log(const ledger_writer_t *writer);

#endif
