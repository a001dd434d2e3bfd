/* gdrt plan: the GPU, cores, memory and NIC that each rank of a job gets. */
#ifndef GDRT_CLI_PLAN_PLAN_H
#define GDRT_CLI_PLAN_PLAN_H

int plan_main(int argc, char **argv);

#endif
