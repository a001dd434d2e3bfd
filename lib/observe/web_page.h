/* The page of the dashboard and of reports. It is one file, put together from web/ by the build. */
#ifndef GDRT_OBSERVE_WEB_PAGE_H
#define GDRT_OBSERVE_WEB_PAGE_H

/* The facts go between these two, as JSON in which no "<" is left unescaped. With `null` there, the
 * page keeps asking its server for them. */
extern const unsigned char web_page_head[], web_page_tail[];

#endif
