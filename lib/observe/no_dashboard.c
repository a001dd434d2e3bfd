/* Stands for dashboard.c in a build without libmicrohttpd. */
#include "observe/sinks.h"

void dashboard_follow(observer_t *observer, uint16_t port, const char *host)
{
    (void)observer, (void)port, (void)host;
    log_line(LOG_LEVEL_WARN,
             "GDRT_DASHBOARD is set, but this libgdrt was built without libmicrohttpd; build it "
             "again with that, or use `gdrt status` or GDRT_TRACE");
}
