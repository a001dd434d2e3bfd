/* libgdrt: tasks, shuffles and tables for GPU clusters. This header includes the whole API,
 * except for <gdrt/mpi.h> and <gdrt/arrow_abi.h>. */
#ifndef GDRT_GDRT_H
#define GDRT_GDRT_H

#include <gdrt/arrow.h>
#include <gdrt/checkpoint.h>
#include <gdrt/data.h>
#include <gdrt/exchange.h>
#include <gdrt/future.h>
#include <gdrt/kind.h>
#include <gdrt/runtime.h>
#include <gdrt/stats.h>
#include <gdrt/submit.h>
#include <gdrt/table.h>
#include <gdrt/task.h>
#include <gdrt/types.h>
#include <gdrt/version.h>

#endif
