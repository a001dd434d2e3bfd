/* gdrt cluster: a job with no driver of its own, for clients to attach to. */
#ifndef GDRT_CLI_CLUSTER_CLUSTER_H
#define GDRT_CLI_CLUSTER_CLUSTER_H

int cluster_main(int argc, char **argv);

#endif
