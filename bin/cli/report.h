/* gdrt report: a trace as one page that needs nothing else. */
#ifndef GDRT_CLI_REPORT_H
#define GDRT_CLI_REPORT_H

int report_main(int argc, char **argv);

#endif
