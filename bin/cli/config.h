/* gdrt config: every setting, its value, and where that came from. */
#ifndef GDRT_CLI_CONFIG_H
#define GDRT_CLI_CONFIG_H

int config_main(int argc, char **argv);

#endif
