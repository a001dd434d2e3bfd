/* gdrt doctor: starts a real job, tries what jobs do, and says what to change. */
#ifndef GDRT_CLI_DOCTOR_DOCTOR_H
#define GDRT_CLI_DOCTOR_DOCTOR_H

int doctor_main(int argc, char **argv);

#endif
