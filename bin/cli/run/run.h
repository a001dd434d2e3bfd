/* gdrt run: one rank's supervisor. */
#ifndef GDRT_CLI_RUN_RUN_H
#define GDRT_CLI_RUN_RUN_H

int run_main(int argc, char **argv);

#endif
