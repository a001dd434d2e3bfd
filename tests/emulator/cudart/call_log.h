/* The file in CUDA_EMULATOR_CALL_LOG that shows what this process did with CUDA. It is brought up
 * to date at each change, so it is right however the process ends. */
#ifndef EMULATOR_CALL_LOG_H
#define EMULATOR_CALL_LOG_H

#include <stdbool.h>

void call_log_note_call(void);
void call_log_note_context(const char *bus_id);
void call_log_note_transfer(bool is_receive);

#endif
