/* One timed and checked transfer between two workers. */
#ifndef GDRT_CLI_DOCTOR_TRIP_H
#define GDRT_CLI_DOCTOR_TRIP_H

#include "cli/doctor/exam.h"

void trip_register(void);
gdrt_future_t *trip_start(const exam_t *exam, const trip_t *trip);
/* Releases the future. On success, `trip` has its results. */
gdrt_status_t trip_finish(const exam_t *exam, gdrt_future_t *future, trip_t *trip);

#endif
