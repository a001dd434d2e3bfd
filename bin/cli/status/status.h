/* gdrt status: what a published job is doing. */
#ifndef GDRT_CLI_STATUS_H
#define GDRT_CLI_STATUS_H

#include <jansson.h>

int status_main(int argc, char **argv);

/* show_text.c. Of the workers, it lists those that most need a look. */
void status_show(const json_t *facts, size_t most_workers);

#endif
